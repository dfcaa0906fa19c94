using System;
using System.Runtime.InteropServices;

namespace Stigma
{
    /// <summary>Rust's <c>()</c>.</summary>
    public struct Unit
    {
    }

    /// <summary>An integer of 128 bits. A signed one is in two's complement.</summary>
    public struct Wide
    {
        /// <summary>The lower 64.</summary>
        public ulong Low;

        /// <summary>The upper 64.</summary>
        public ulong High;
    }

    /// <summary>Rust's <c>Option</c>. A value converts to it, and its default is none.</summary>
    public struct Option<T>
    {
        private readonly T value;

        /// <summary>One with this value.</summary>
        public Option(T value)
        {
            this.value = value;
            HasValue = true;
        }

        /// <summary>Whether there is a value.</summary>
        public bool HasValue { get; }

        /// <summary>The value. It throws if there is none.</summary>
        public T Value => HasValue ? value : throw new InvalidOperationException("The option has no value.");

        /// <summary>One with this value, or none for null.</summary>
        public static implicit operator Option<T>(T value) => IsNull(value) ? default(Option<T>) : new Option<T>(value);

        /// <summary>The value, or <paramref name="otherwise"/> if there is none.</summary>
        public T Or(T otherwise) => HasValue ? value : otherwise;

        /// <inheritdoc/>
        public override string ToString() => HasValue ? $"{value}" : "";

        // Unoptimised code would box a struct to compare it.
        private static bool IsNull(T value) => !typeof(T).IsValueType && value == null;
    }

    [StructLayout(LayoutKind.Explicit)]
    internal struct FloatBits
    {
        [FieldOffset(0)]
        internal float Number;

        [FieldOffset(0)]
        internal uint Bits;
    }
}
