using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Stigma
{
    /// <summary>Where to join, and as whom.</summary>
    public sealed class Login
    {
        /// <summary>The server's HTTP address.</summary>
        public string Url { get; set; } = "http://127.0.0.1:8080";

        /// <summary>What others see, unless the token gives a name. At most 64 bytes.</summary>
        public string Name { get; set; }

        /// <summary>A JWT from the game's backend. With none the player is a guest.</summary>
        public string Token { get; set; }

        /// <summary>An earlier client's key, to take up its seat.</summary>
        public byte[] Key { get; set; }

        /// <summary>The transport to insist on. With none it tries QUIC, and falls back to WebSocket.</summary>
        public Transport Transport { get; set; }

        /// <summary>How long to keep trying after a lost connection.</summary>
        public TimeSpan ResumeFor { get; set; } = TimeSpan.FromSeconds(30);

        /// <summary>Whether to watch with no ship.</summary>
        public bool IsSpectating { get; set; }

        /// <summary>Gives the library's number for the new client.</summary>
        internal ulong Join(string game, uint gameVersion)
        {
            var pins = new List<GCHandle>();
            try
            {
                var login = new NativeLogin
                {
                    Url = Pin(Native.Text(Url), pins),
                    Name = Pin(Native.Text(Name), pins),
                    Token = Pin(Native.Text(Token), pins),
                    Game = Pin(Native.Text(game), pins),
                    Key = Pin(Key, pins),
                    KeyLength = (UIntPtr)(Key?.Length ?? 0),
                    GameVersion = gameVersion,
                    Transport = Transport,
                    // To the library, 0 is the default.
                    ResumeForMs = (uint)Math.Max(1, Math.Min(uint.MaxValue, ResumeFor.TotalMilliseconds)),
                    IsSpectating = IsSpectating ? 1u : 0u,
                };
                Native.Check(Native.stigma_join(ref login, out var client));
                return client;
            }
            finally
            {
                pins.ForEach(pin => pin.Free());
            }
        }

        private static IntPtr Pin(byte[] bytes, List<GCHandle> pins)
        {
            if (bytes == null)
            {
                return IntPtr.Zero;
            }
            var pin = GCHandle.Alloc(bytes, GCHandleType.Pinned);
            pins.Add(pin);
            return pin.AddrOfPinnedObject();
        }
    }
}
