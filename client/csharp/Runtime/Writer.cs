using System;
using System.Collections.Generic;

#pragma warning disable 1591 // Each method writes the type that it is named for, as docs/protocol.md lays it out.

namespace Stigma
{
    /// <summary>For generated code. Text, an array or a map that is null counts as empty.</summary>
    public sealed class Writer
    {
        private byte[] bytes = new byte[256];
        private int depth;

        internal Writer()
        {
        }

        internal byte[] Written => bytes;

        internal int Length { get; private set; }

        public static T Require<T>(T value) where T : class => value ?? throw new ArgumentNullException(nameof(value));

        public void Unit(Unit value)
        {
        }

        public void Bool(bool value) => LittleEndian(value ? 1u : 0u, 1);

        public void U8(byte value) => LittleEndian(value, 1);

        public void U16(ushort value) => U64(value);

        public void U32(uint value) => U64(value);

        public void U64(ulong value)
        {
            if (value < Reader.FirstMarker)
            {
                LittleEndian(value, 1);
                return;
            }
            var doublings = value <= ushort.MaxValue ? 0 : value <= uint.MaxValue ? 1 : 2;
            U8((byte)(Reader.FirstMarker + doublings));
            LittleEndian(value, 2 << doublings);
        }

        public void U128(Wide value)
        {
            if (value.High == 0)
            {
                U64(value.Low);
                return;
            }
            U8(Reader.FirstMarker + 3);
            LittleEndian(value.Low, 8);
            LittleEndian(value.High, 8);
        }

        public void I8(sbyte value) => U8(unchecked((byte)value));

        public void I16(short value) => I64(value);

        public void I32(int value) => I64(value);

        public void I64(long value) => U64(unchecked((ulong)((value << 1) ^ (value >> 63))));

        public void I128(Wide value)
        {
            var sign = value.High >> 63 == 0 ? 0 : ulong.MaxValue;
            U128(new Wide { Low = (value.Low << 1) ^ sign, High = ((value.High << 1) | (value.Low >> 63)) ^ sign });
        }

        public void F32(float value) => LittleEndian(new FloatBits { Number = value }.Bits, 4);

        public void F64(double value) => LittleEndian(unchecked((ulong)BitConverter.DoubleToInt64Bits(value)), 8);

        public void Char(string value)
        {
            if (string.IsNullOrEmpty(value) || value.Length != (char.IsHighSurrogate(value[0]) ? 2 : 1))
            {
                throw new ArgumentException("A character must be a string of exactly one.", nameof(value));
            }
            Utf8(value);
        }

        public void Text(string value)
        {
            U64((ulong)Native.Utf8.GetByteCount(value ?? ""));
            Utf8(value ?? "");
        }

        public void Bytes(byte[] value)
        {
            U64((ulong)(value?.Length ?? 0));
            Rest(value);
        }

        /// <summary>All of a value that the server could not describe.</summary>
        public void Rest(byte[] value)
        {
            var start = Reserve(value?.Length ?? 0);
            value?.CopyTo(bytes, start);
        }

        public void Variant(int index, int count) =>
            U64(index >= 0 && index < count ? (ulong)index : throw new ArgumentOutOfRangeException(nameof(index)));

        public void Option<T>(Option<T> value, Action<Writer, T> item)
        {
            Bool(value.HasValue);
            if (value.HasValue)
            {
                item(this, value.Value);
            }
        }

        public void Array<T>(T[] items, Action<Writer, T> item)
        {
            items = items ?? System.Array.Empty<T>();
            U64((ulong)items.Length);
            Fixed(items, items.Length, item);
        }

        public void Fixed<T>(T[] items, int count, Action<Writer, T> item)
        {
            if (Require(items).Length != count)
            {
                throw new ArgumentException($"The array must have {count} items.", nameof(items));
            }
            foreach (var each in items)
            {
                item(this, each);
            }
        }

        public void Map<TKey, TValue>(Dictionary<TKey, TValue> map, Action<Writer, TKey> key, Action<Writer, TValue> value)
        {
            U64((ulong)(map?.Count ?? 0));
            if (map == null)
            {
                return;
            }
            foreach (var entry in map)
            {
                key(this, entry.Key);
                value(this, entry.Value);
            }
        }

        /// <summary>Begins a value of a type that holds itself.</summary>
        public void Enter()
        {
            if (++depth > Reader.DepthMax)
            {
                throw new ArgumentException("The value is nested too deeply, or holds itself.");
            }
        }

        public void Leave() => depth--;

        internal void Start()
        {
            Length = 0;
            depth = 0;
        }

        /// <summary>Gives where the room begins. It may replace the array.</summary>
        private int Reserve(int count)
        {
            Length = checked(Length + count);
            if (Length > bytes.Length)
            {
                System.Array.Resize(ref bytes, Math.Max(Length, 2 * bytes.Length));
            }
            return Length - count;
        }

        private void LittleEndian(ulong value, int width)
        {
            var start = Reserve(width);
            for (var index = 0; index < width; index++)
            {
                bytes[start + index] = (byte)((value >> (8 * index)) & 0xff);
            }
        }

        private void Utf8(string text)
        {
            var start = Reserve(Native.Utf8.GetByteCount(text));
            Native.Utf8.GetBytes(text, 0, text.Length, bytes, start);
        }
    }
}
