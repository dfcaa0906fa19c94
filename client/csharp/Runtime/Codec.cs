using System;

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
}
