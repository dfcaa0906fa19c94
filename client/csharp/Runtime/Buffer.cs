using System;

namespace Stigma
{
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
