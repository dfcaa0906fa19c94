using System.Collections.Generic;

namespace Stigma
{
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
