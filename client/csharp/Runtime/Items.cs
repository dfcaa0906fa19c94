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
}
