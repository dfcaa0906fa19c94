using System;
using System.Collections.Generic;
using System.Text;

#pragma warning disable 1591 // Each method reads the type that it is named for, as docs/protocol.md lays it out.

namespace Stigma
{
    /// <summary>For generated code. Whatever the bytes, it throws only a <see cref="StigmaException"/>.</summary>
    public sealed class Reader
    {
        /// <summary>The first byte of an integer of two bytes. Each one after it doubles the width.</summary>
        internal const int FirstMarker = 251;
        internal const int DepthMax = 128;

        /// <summary>How many items of lists and maps may take no bytes.</summary>
        private const int EmptyItemsMax = 1024;

        private byte[] bytes;
        private int at;
        private int end;
        private int depth;
        private long itemsLeft;

        internal Reader()
        {
        }

        public Unit Unit() => default(Unit);

        public bool Bool() => Variant(2) == 1;

        public byte U8() => bytes[Skip(1)];

        public ushort U16() => (ushort)Unsigned(2).Low;

        public uint U32() => (uint)Unsigned(4).Low;

        public ulong U64() => Unsigned(8).Low;

        public Wide U128() => Unsigned(16);

        public sbyte I8() => unchecked((sbyte)U8());

        public short I16() => (short)Unfolded(U16());

        public int I32() => (int)Unfolded(U32());

        public long I64() => Unfolded(U64());

        public Wide I128()
        {
            var folded = U128();
            var sign = (folded.Low & 1) == 0 ? 0 : ulong.MaxValue;
            return new Wide { Low = ((folded.Low >> 1) | (folded.High << 63)) ^ sign, High = (folded.High >> 1) ^ sign };
        }

        public float F32() => new FloatBits { Bits = (uint)LittleEndian(4) }.Number;

        public double F64() => BitConverter.Int64BitsToDouble(unchecked((long)LittleEndian(8)));

        public string Char()
        {
            var first = U8();
            at--;
            return TextOf(first < 0x80 ? 1u : first < 0xe0 ? 2u : first < 0xf0 ? 3u : 4u);
        }

        public string Text() => TextOf(U64());

        public byte[] Bytes() => BytesOf(U64());

        /// <summary>All of a value that the server could not describe.</summary>
        public byte[] Rest() => BytesOf((ulong)(end - at));

        public int Variant(int count)
        {
            var index = count > FirstMarker ? U32() : U8();
            return index < count ? (int)index : throw Broken("a variant is unknown");
        }

        public Option<T> Option<T>(Func<Reader, T> item) => Bool() ? new Option<T>(item(this)) : default(Option<T>);

        public T[] Array<T>(Func<Reader, T> item) => Fixed(ItemCount(), item);

        public T[] Fixed<T>(int count, Func<Reader, T> item)
        {
            var items = count == 0 ? System.Array.Empty<T>() : new T[count];
            for (var index = 0; index < count; index++)
            {
                items[index] = item(this);
            }
            return items;
        }

        public Dictionary<TKey, TValue> Map<TKey, TValue>(Func<Reader, TKey> key, Func<Reader, TValue> value)
        {
            var map = new Dictionary<TKey, TValue>();
            for (var left = ItemCount(); left > 0; left--)
            {
                map[key(this)] = value(this);
            }
            return map;
        }

        /// <summary>Begins a value of a type that holds itself.</summary>
        public void Enter()
        {
            if (++depth > DepthMax)
            {
                throw Broken("it is nested too deeply");
            }
        }

        public void Leave() => depth--;

        internal void Start(byte[] source, int length)
        {
            bytes = source;
            at = 0;
            end = length;
            depth = 0;
            itemsLeft = (long)length + EmptyItemsMax;
        }

        internal void Finish()
        {
            if (at != end)
            {
                throw Broken("there are bytes after its end");
            }
        }

        private static StigmaException Broken(string why) =>
            new StigmaException($"A value is not of its generated type ({why}). Generate the game's types again.");

        private static long Unfolded(ulong folded) => (long)(folded >> 1) ^ -(long)(folded & 1);

        private int Skip(ulong count)
        {
            var start = at;
            at += count <= (ulong)(end - at) ? (int)count : throw Broken("it ends too soon");
            return start;
        }

        private ulong LittleEndian(int width)
        {
            var start = Skip((ulong)width);
            ulong value = 0;
            for (var index = width - 1; index >= 0; index--)
            {
                value = (value << 8) | bytes[start + index];
            }
            return value;
        }

        private Wide Unsigned(int widthMax)
        {
            var first = U8();
            if (first < FirstMarker)
            {
                return new Wide { Low = first };
            }
            var width = 2 << (first - FirstMarker);
            if (width > widthMax)
            {
                throw Broken("a number is too wide");
            }
            return new Wide { Low = LittleEndian(Math.Min(width, 8)), High = width > 8 ? LittleEndian(8) : 0 };
        }

        private int ItemCount()
        {
            var count = U64();
            itemsLeft -= count <= (ulong)itemsLeft ? (long)count : throw Broken("a list is longer than its bytes");
            return (int)count;
        }

        private byte[] BytesOf(ulong count)
        {
            var start = Skip(count);
            var copy = new byte[count];
            Buffer.BlockCopy(bytes, start, copy, 0, copy.Length);
            return copy;
        }

        private string TextOf(ulong count)
        {
            try
            {
                return Native.Utf8.GetString(bytes, Skip(count), (int)count);
            }
            catch (DecoderFallbackException)
            {
                throw Broken("its text is not UTF-8");
            }
        }
    }
}
