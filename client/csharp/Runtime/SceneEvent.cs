using System.Runtime.InteropServices;

namespace Stigma
{
    /// <summary>What has happened between two updates.</summary>
    public enum EventKind
    {
        /// <summary>The holder has come into view. Each of its components follows as a change.</summary>
        Entered,

        /// <summary>The holder's shape or name has changed.</summary>
        Reshaped,

        /// <summary>A component of the holder has come, changed or gone. The client's <c>IsAbout</c> says which.</summary>
        Component,

        /// <summary>The game has sent a notice, which is among the client's <c>Notices</c>.</summary>
        Notice,

        /// <summary>The holder has left the view. Until the next update it can still be asked about.</summary>
        Left,

        /// <summary>The game may or may not have had a message. It is not sent again.</summary>
        MessageInDoubt,

        /// <summary>The server has gone back to before some messages that it had confirmed.</summary>
        MessagesUndone,

        /// <summary>The server has gone back to before a notice that has come.</summary>
        NoticeInDoubt,

        /// <summary>Some notices may not have come.</summary>
        NoticesMissed,

        /// <summary>Another client had this seat, and may have had some of its notices.</summary>
        SeatTakenOver,
    }

    /// <summary>One of the things that have happened between two updates.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct SceneEvent
    {
        /// <summary>What it is.</summary>
        public readonly EventKind Kind;

        /// <summary>How many messages were undone, or the server's number for a component.</summary>
        public readonly uint Number;

        /// <summary>A body's id, or one of the constants of <see cref="Stigma.Holder"/>, and otherwise 0.</summary>
        public readonly ulong Holder;
    }

    /// <summary>What can have components besides a body. Each stands where a body's id would.</summary>
    public static class Holder
    {
        /// <summary>The client's own player.</summary>
        public const ulong Player = ulong.MaxValue;

        /// <summary>The node that it plays on.</summary>
        public const ulong Node = ulong.MaxValue - 1;
    }

    /// <summary>An exception to the rule that messages and notices arrive once and in order.</summary>
    public struct Doubt<TMessage, TNotice>
    {
        /// <summary>One of the kinds from <see cref="EventKind.MessageInDoubt"/> on.</summary>
        public EventKind Kind { get; internal set; }

        /// <summary>The message that is in doubt, if one is.</summary>
        public TMessage Message { get; internal set; }

        /// <summary>The notice that is in doubt, if one is.</summary>
        public TNotice Notice { get; internal set; }

        /// <summary>How many messages were undone, if any were.</summary>
        public uint Count { get; internal set; }
    }
}
