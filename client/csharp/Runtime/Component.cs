using System;
using System.Collections.Generic;

namespace Stigma
{
    /// <summary>How one of a game's types is read and written. The subcommand <c>types</c> generates these.</summary>
    public sealed class Codec<T>
    {
        private readonly Func<Reader, T> read;
        private readonly Action<Writer, T> write;

        /// <summary>One that works by these.</summary>
        public Codec(Func<Reader, T> read, Action<Writer, T> write)
        {
            this.read = read;
            this.write = write;
        }

        /// <summary>The value that fills the bytes exactly. Anything else is a <see cref="StigmaException"/>.</summary>
        public T Decode(byte[] bytes) => Decode(new Reader(), bytes, Writer.Require(bytes).Length);

        /// <summary>The bytes of a value.</summary>
        public byte[] Encode(T value)
        {
            var writer = Encode(new Writer(), value);
            var bytes = writer.Written;
            Array.Resize(ref bytes, writer.Length);
            return bytes;
        }

        internal T Decode(Reader reader, byte[] bytes, int length)
        {
            reader.Start(bytes, length);
            var value = read(reader);
            reader.Finish();
            return value;
        }

        internal Writer Encode(Writer writer, T value)
        {
            writer.Start();
            write(writer, value);
            return writer;
        }
    }

    /// <summary>One of a game's components. The generated class <c>Components</c> has them all.</summary>
    public sealed class Component<T>
    {
        /// <summary>One with these values.</summary>
        public Component(string name, uint version, Codec<T> codec)
        {
            Name = name;
            Version = version;
            Codec = codec;
        }

        /// <summary>What the game calls it.</summary>
        public string Name { get; }

        /// <summary>The version that its type was generated from.</summary>
        public uint Version { get; }

        /// <summary>How it is read.</summary>
        public Codec<T> Codec { get; }
    }

    /// <summary>What one client knows of one component.</summary>
    internal abstract class ComponentCache
    {
        /// <summary>As C takes it.</summary>
        internal byte[] Name;

        /// <summary>What events call it. There is none until the server has said.</summary>
        internal uint? Number;

        internal abstract void Forget(ulong holder);
    }

    /// <summary>Each value is kept until it changes, so that even one with text or lists is free to read on every frame.</summary>
    internal sealed class ComponentCache<T> : ComponentCache
    {
        internal readonly Dictionary<ulong, T> Values = new Dictionary<ulong, T>();

        internal override void Forget(ulong holder) => Values.Remove(holder);
    }
}
