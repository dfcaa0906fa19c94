using System.Runtime.InteropServices;

namespace Stigma
{
    /// <summary>A place, an offset or a velocity.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Vector2d
    {
        /// <summary>To the right.</summary>
        public readonly double X;

        /// <summary>Up.</summary>
        public readonly double Y;
    }

    /// <summary>A body as it is to be drawn.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Body
    {
        /// <summary>Its identity, which is never 0 and never reused.</summary>
        public readonly ulong Id;

        /// <summary>The body that it is aboard, or 0.</summary>
        public readonly ulong Carrier;

        /// <summary>Where its shape's origin is, from the floating origin.</summary>
        public readonly Vector2d PositionM;

        /// <summary>Its velocity, less that of the floating origin.</summary>
        public readonly Vector2d VelocityMS;

        /// <summary>Where its nose points, anticlockwise from the x axis.</summary>
        public readonly double AngleRad;

        /// <summary>How fast that changes.</summary>
        public readonly double SpinRadS;

        /// <summary>All of it lies within this of its position.</summary>
        public readonly double RadiusM;

        /// <summary>Its mass times the gravitational constant if it attracts other bodies, and otherwise 0.</summary>
        public readonly double GravityM3S2;

        /// <summary>Where its centre of mass is in the universe.</summary>
        public readonly long XMm;

        /// <summary>The same along y.</summary>
        public readonly long YMm;
    }

    /// <summary>One piece of a body, as a polygon.</summary>
    public sealed class Part
    {
        internal Part(NativePart part, Vector2d[] cornersM)
        {
            Id = part.Id;
            Layer = part.Layer;
            CornersM = new Items<Vector2d>(cornersM, (int)part.FirstCorner, (int)part.CornerCount);
        }

        /// <summary>Its identity within its body.</summary>
        public uint Id { get; }

        /// <summary>The number of its layer.</summary>
        public uint Layer { get; }

        /// <summary>Its outline, in the body's coordinates, where the nose is along x.</summary>
        public Items<Vector2d> CornersM { get; }
    }

    [StructLayout(LayoutKind.Sequential)]
    internal struct NativePart
    {
        internal readonly uint Id;
        internal readonly uint Layer;
        internal readonly uint FirstCorner;
        internal readonly uint CornerCount;
    }

    /// <summary>The type of a joint.</summary>
    public enum JointKind
    {
        /// <summary>One that this package does not know.</summary>
        Other,

        /// <summary>It keeps its ends at one distance.</summary>
        Rod,

        /// <summary>It makes the two bodies one.</summary>
        Weld,

        /// <summary>It lets them turn about one point.</summary>
        Hinge,

        /// <summary>It lets one slide along a line of the other.</summary>
        Slider,

        /// <summary>It keeps its ends within a distance.</summary>
        Rope,

        /// <summary>It pushes or pulls its ends towards a distance.</summary>
        Spring,
    }

    /// <summary>A joint between two bodies in view.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct DrawnJoint
    {
        /// <summary>Its identity.</summary>
        public readonly ulong Id;

        /// <summary>One of its bodies.</summary>
        public readonly ulong From;

        /// <summary>The other.</summary>
        public readonly ulong To;

        /// <summary>Where it is fixed to the first, from the floating origin.</summary>
        public readonly Vector2d FromM;

        /// <summary>The same for the other.</summary>
        public readonly Vector2d ToM;

        /// <summary>That of a rod or a rope, or of a spring at rest. It is 0 for the others.</summary>
        public readonly double LengthM;

        /// <summary>What it is.</summary>
        public readonly JointKind Kind;
    }

    /// <summary>A crowd of bodies that are too small to show from here.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Swarm
    {
        /// <summary>Its middle, from the floating origin.</summary>
        public readonly Vector2d PositionM;

        /// <summary>How far its bodies reach from there.</summary>
        public readonly double RadiusM;

        /// <summary>How many there are.</summary>
        public readonly ulong BodyCount;
    }

    /// <summary>How a body falls round another.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Orbit
    {
        /// <summary>The other.</summary>
        public readonly ulong Primary;

        /// <summary>The least distance between their centres.</summary>
        public readonly double PeriapsisM;

        /// <summary>The greatest. It is infinite if the body escapes.</summary>
        public readonly double ApoapsisM;

        /// <summary>It is 0 for a circle, and from 1 up the body escapes.</summary>
        public readonly double Eccentricity;

        /// <summary>The time of a lap. It is infinite if the body escapes.</summary>
        public readonly double PeriodS;
    }
}
