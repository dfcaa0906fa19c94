using System.Runtime.InteropServices;

namespace Stigma
{
    /// <summary>How a client's connection stands.</summary>
    public enum Status
    {
        /// <summary>It has yet to get in.</summary>
        Joining,

        /// <summary>It is in.</summary>
        Playing,

        /// <summary>It has lost its connection, and is making another.</summary>
        Resuming,

        /// <summary>It is over, and the client's <c>EndReason</c> says why.</summary>
        Ended,
    }

    /// <summary>What carries a connection.</summary>
    public enum Transport
    {
        /// <summary>There is no connection yet, or no preference.</summary>
        None,

        /// <summary>QUIC, on UDP.</summary>
        Quic,

        /// <summary>WebSocket, on TCP.</summary>
        WebSocket,
    }

    /// <summary>What one update has found.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Frame
    {
        /// <summary>How the connection stands.</summary>
        public readonly Status Status;

        /// <summary>What carries it.</summary>
        public readonly Transport Transport;

        /// <summary>The player's id, or 0 before the join.</summary>
        public readonly ulong Player;

        /// <summary>The id of the player's ship, or 0 if there is none.</summary>
        public readonly ulong Ship;

        /// <summary>The instant that is shown, in ticks and their fractions.</summary>
        public readonly double TimeTicks;

        /// <summary>Game time over real time. It is below 1 while the server cannot keep up.</summary>
        public readonly double Speed;

        /// <summary>The network's round trip.</summary>
        public readonly double RoundTripS;

        /// <summary>Where the floating origin is in the universe.</summary>
        public readonly long OriginXMm;

        /// <summary>The same along y.</summary>
        public readonly long OriginYMm;

        /// <summary>How many times the client has come back after a lost connection.</summary>
        public readonly ulong Resumes;

        /// <summary>How many times it has followed the player to another node of a cluster.</summary>
        public readonly ulong Handoffs;

        /// <summary>Ticks in a second of game time, or 0 before the join.</summary>
        public readonly uint TickRateHz;

        /// <summary>How many bodies are in view.</summary>
        public readonly uint BodyCount;

        /// <summary>How many events there are.</summary>
        public readonly uint EventCount;

        /// <summary>The code with which the server ended the stay, or -1.</summary>
        public readonly int CloseCode;

        private readonly byte hasKeptSeat;

        /// <summary>Whether the newest connection found the player still in their seat.</summary>
        public bool HasKeptSeat => hasKeptSeat != 0;
    }
}
