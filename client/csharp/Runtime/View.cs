using System.Runtime.InteropServices;

namespace Stigma
{
    internal enum CentreKind
    {
        Ship,
        Body,
        Point,
    }

    /// <summary>The middle of a view, or the floating origin.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Centre
    {
        private ulong body;
        private long xMm;
        private long yMm;
        private CentreKind kind;

        /// <summary>The player's ship, whichever that is.</summary>
        public static Centre Ship => new Centre { kind = CentreKind.Ship };

        /// <summary>A body. If it goes, the centre coasts on.</summary>
        public static Centre Body(ulong id) => new Centre { kind = CentreKind.Body, body = id };

        /// <summary>A fixed point of the universe.</summary>
        public static Centre Point(long xMm, long yMm) => new Centre { kind = CentreKind.Point, xMm = xMm, yMm = yMm };
    }

    /// <summary>A part of the universe that a client wants to see.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct View
    {
        /// <summary>Its middle.</summary>
        public Centre Centre;

        /// <summary>How far it reaches. The farther that is, the larger a body must be to show.</summary>
        public long RangeMm;
    }
}
