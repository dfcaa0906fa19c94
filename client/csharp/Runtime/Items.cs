using System;
using System.Collections;
using System.Collections.Generic;

namespace Stigma
{
    /// <summary>Items to read, over which <c>foreach</c> makes no garbage. The client reuses their memory.</summary>
    public struct Items<T> : IReadOnlyList<T>
    {
        private readonly T[] array;
        private readonly int start;

        internal Items(T[] array, int start, int count)
        {
            this.array = array;
            this.start = start;
            Count = count;
        }

        /// <summary>How many there are.</summary>
        public int Count { get; }

        /// <summary>One of them.</summary>
        public T this[int index] =>
            index >= 0 && index < Count ? array[start + index] : throw new ArgumentOutOfRangeException(nameof(index));

        /// <summary>For <c>foreach</c>.</summary>
        public Enumerator GetEnumerator() => new Enumerator(this);

        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        /// <summary>A place among the items.</summary>
        public struct Enumerator : IEnumerator<T>
        {
            private Items<T> items;
            private int passed;

            internal Enumerator(Items<T> items)
            {
                this.items = items;
                passed = 0;
            }

            /// <inheritdoc/>
            public T Current => items[passed - 1];

            object IEnumerator.Current => Current;

            /// <inheritdoc/>
            public bool MoveNext() => ++passed <= items.Count;

            /// <inheritdoc/>
            public void Reset() => passed = 0;

            /// <inheritdoc/>
            public void Dispose()
            {
            }
        }
    }

    /// <summary>An array that the library fills. It only ever grows, so that a steady frame allocates nothing.</summary>
    internal sealed class Buffer<T>
    {
        internal T[] Array = new T[64];
        internal UIntPtr Count;

        internal UIntPtr Capacity => (UIntPtr)Array.Length;

        internal Items<T> Items => new Items<T>(Array, 0, (int)Count);

        /// <summary>Whether the last call filled it.</summary>
        internal bool IsFilled { get; private set; }

        /// <summary>Takes a call's result. If the array was too small it grows, and the call is to be made again.</summary>
        internal bool Grows(Result result)
        {
            if (result == Result.TooSmall)
            {
                Array = new T[2 * (int)Count];
                return true;
            }
            Count = result == Result.Ok ? Count : UIntPtr.Zero;
            IsFilled = Native.Check(result);
            return false;
        }

        internal void Add(T item)
        {
            if (Count == Capacity)
            {
                System.Array.Resize(ref Array, 2 * Array.Length);
            }
            Array[(int)Count] = item;
            Count += 1;
        }

        internal void Clear()
        {
            System.Array.Clear(Array, 0, (int)Count);
            Count = UIntPtr.Zero;
        }
    }
}
