using System;

namespace Stigma
{
    /// <summary>
    /// The part of a client that is the same for every game. No member waits for the network. Use it from one thread at a
    /// time, and dispose of it to leave the game.
    /// </summary>
    public abstract partial class Connection : IDisposable
    {
        private readonly Buffer<byte> bytes = new Buffer<byte>();
        private readonly View[] oneView = new View[1];
        private ulong handle;
        private string endReason;

        static Connection()
        {
            // Unity's editor unloads scripts but never a native library, so its threads would go on.
            AppDomain.CurrentDomain.DomainUnload += (sender, arguments) => Shutdown();
            AppDomain.CurrentDomain.ProcessExit += (sender, arguments) => Shutdown();
        }

        internal Connection(Login login, string game, uint gameVersion)
        {
            handle = Writer.Require(login).Join(game, gameVersion);
        }

        /// <summary>Leaves the game, if nobody has.</summary>
        ~Connection()
        {
            Leave();
        }

        /// <summary>Why the join failed or the stay ended, once an update has found that it has. Until then it is null.</summary>
        public string EndReason
        {
            get
            {
                if (endReason == null && Frame.Status == Status.Ended)
                {
                    while (bytes.Grows(Native.stigma_end_reason(Handle, bytes.Array, bytes.Capacity, out bytes.Count))) { }
                    endReason = Text();
                }
                return endReason;
            }
        }

        internal ulong Handle => handle != 0 ? handle : throw new ObjectDisposedException(GetType().FullName);

        /// <summary>
        /// Leaves with every client, and waits up to half a second for the goodbyes to be sent. Call it as the program
        /// ends, unless it ends as a .NET program does.
        /// </summary>
        public static void Shutdown()
        {
            try
            {
                Native.Check(Native.stigma_shutdown());
            }
            catch (DllNotFoundException)
            {
                // Then nothing has joined, and the attempt has said so.
            }
        }

        /// <summary>The secret by which the server knows this client again. Whoever has it can take the seat.</summary>
        public byte[] GetKey()
        {
            var key = new byte[16];
            Native.Check(Native.stigma_key(Handle, key, (UIntPtr)key.Length, out _));
            return key;
        }

        /// <summary>
        /// Moves the ship's helm. Each axis runs from -1 to 1, and <paramref name="turn"/> is anticlockwise. Only a change is
        /// sent, so call it on every frame.
        /// </summary>
        public void Steer(float forward, float left, float turn) =>
            Native.Check(Native.stigma_steer(Handle, forward, left, turn));

        /// <summary>Chooses one view. Only a change is sent.</summary>
        public void SetView(View view)
        {
            oneView[0] = view;
            SetViews(oneView);
        }

        /// <summary>Chooses up to four views. With none, the server shows what is round the ship.</summary>
        public void SetViews(params View[] views) =>
            Native.Check(Native.stigma_set_views(Handle, views, (UIntPtr)Writer.Require(views).Length));

        /// <summary>Asks to see more bodies than the server shows by default. It grants what it can spare.</summary>
        public void SetViewBodies(ushort count) => Native.Check(Native.stigma_set_view_bodies(Handle, count));

        /// <summary>Chooses the floating origin from the next update on. At first it is the player's ship.</summary>
        public void Follow(Centre centre) => Native.Check(Native.stigma_follow(Handle, ref centre));

        /// <summary>Drops the connection and resumes on a new one. Call it when the network has changed.</summary>
        public void Reconnect() => Native.Check(Native.stigma_reconnect(Handle));

        /// <summary>Leaves the game. The goodbye is sent in the background.</summary>
        public void Dispose()
        {
            Leave();
            GC.SuppressFinalize(this);
        }

        private void Leave()
        {
            if (handle != 0)
            {
                // It fails only if a shutdown has come first.
                _ = Native.stigma_leave(handle);
                handle = 0;
            }
        }

        private string Text() => Native.Utf8.GetString(bytes.Array, 0, (int)bytes.Count);
    }
}
