using System;
using System.Collections.Generic;

namespace Stigma
{
    // All of this reads what the last update took. What is decoded is kept until an event outdates it.
    public abstract partial class Connection
    {
        private readonly Buffer<Body> bodies = new Buffer<Body>();
        private readonly Buffer<SceneEvent> events = new Buffer<SceneEvent>();
        private readonly Buffer<DrawnJoint> joints = new Buffer<DrawnJoint>();
        private readonly Buffer<Swarm> swarms = new Buffer<Swarm>();
        private readonly Buffer<Vector2d> path = new Buffer<Vector2d>();
        private readonly Dictionary<ulong, string> names = new Dictionary<ulong, string>();
        private readonly Dictionary<ulong, Part[]> parts = new Dictionary<ulong, Part[]>();
        private readonly Dictionary<object, ComponentCache> components = new Dictionary<object, ComponentCache>();
        private readonly Reader reader = new Reader();

        /// <summary>What the last update found.</summary>
        public Frame Frame { get; private set; }

        /// <summary>The bodies in view, in id order, with the player's ship among them.</summary>
        public Items<Body> Bodies => bodies.Items;

        /// <summary>What happened between the last two updates, in order.</summary>
        public Items<SceneEvent> Events => events.Items;

        /// <summary>Takes what to draw now: the player's ship predicted, and the rest smoothed. Call it once a frame.</summary>
        public virtual void Update()
        {
            foreach (var old in Events)
            {
                if (old.Kind == EventKind.Left)
                {
                    Forget(old);
                }
            }
            Native.Check(Native.stigma_update(Handle, out var frame));
            Frame = frame;
            while (bodies.Grows(Native.stigma_bodies(Handle, bodies.Array, bodies.Capacity, out bodies.Count))) { }
            while (events.Grows(Native.stigma_events(Handle, events.Array, events.Capacity, out events.Count))) { }
            foreach (var change in Events)
            {
                if (change.Kind == EventKind.Reshaped || change.Kind == EventKind.Component)
                {
                    Forget(change);
                }
            }
        }

        /// <summary>One body in view, or one that left in the last update as it was last seen.</summary>
        public bool TryGetBody(ulong id, out Body body)
        {
            body = default(Body);
            return Native.Check(Native.stigma_body(Handle, id, out body));
        }

        /// <summary>
        /// A component of a body, or of one of the constants of <see cref="Holder"/>. Until it changes, each call gives the same
        /// arrays and objects, so leave those as they are.
        /// </summary>
        public bool TryGet<T>(ulong holder, Component<T> component, out T value)
        {
            var cache = CacheOf(component);
            if (cache.Values.TryGetValue(holder, out value) || cache.Number == null)
            {
                return cache.Number != null;
            }
            while (bytes.Grows(Native.stigma_component(Handle, holder, cache.Name, bytes.Array, bytes.Capacity, out bytes.Count))) { }
            if (bytes.IsFilled)
            {
                value = component.Codec.Decode(reader, bytes.Array, (int)bytes.Count);
                cache.Values[holder] = value;
            }
            return bytes.IsFilled;
        }

        /// <summary>Whether an event is a change to this component.</summary>
        public bool IsAbout<T>(SceneEvent change, Component<T> component) =>
            change.Kind == EventKind.Component && change.Number == CacheOf(component).Number;

        /// <summary>A body's name, or "" if it has none. A player may have chosen it: show it as text, never as markup.</summary>
        public string NameOf(ulong body)
        {
            if (!names.TryGetValue(body, out var name))
            {
                while (bytes.Grows(Native.stigma_name(Handle, body, bytes.Array, bytes.Capacity, out bytes.Count))) { }
                name = bytes.IsFilled ? names[body] = Text() : "";
            }
            return name;
        }

        /// <summary>A body's pieces. A plain shape is one, and a body that is not in view has none.</summary>
        public Items<Part> PartsOf(ulong body)
        {
            if (!parts.TryGetValue(body, out var pieces))
            {
                pieces = TryGetBody(body, out _) ? parts[body] = FetchParts(body) : Array.Empty<Part>();
            }
            return new Items<Part>(pieces, 0, pieces.Length);
        }

        /// <summary>The joints of which both bodies are in view, in id order.</summary>
        public Items<DrawnJoint> GetJoints()
        {
            while (joints.Grows(Native.stigma_joints(Handle, joints.Array, joints.Capacity, out joints.Count))) { }
            return joints.Items;
        }

        /// <summary>The crowds in view whose bodies are too small to show.</summary>
        public Items<Swarm> GetSwarms()
        {
            while (swarms.Grows(Native.stigma_swarms(Handle, swarms.Array, swarms.Capacity, out swarms.Count))) { }
            return swarms.Items;
        }

        /// <summary>A body's orbit. There is none unless it falls round a body in view.</summary>
        public bool TryGetOrbit(ulong body, out Orbit orbit)
        {
            orbit = default(Orbit);
            return Native.Check(Native.stigma_orbit(Handle, body, out orbit));
        }

        /// <summary>
        /// Where a body goes if only gravity acts, as a line to draw: in metres from the floating origin, with its primary held
        /// still. The next call reuses the memory.
        /// </summary>
        public Items<Vector2d> GetPath(ulong body, double durationS)
        {
            while (path.Grows(Native.stigma_path(Handle, body, durationS, path.Array, path.Capacity, out path.Count))) { }
            return path.Items;
        }

        internal T EventValue<T>(int index, Codec<T> codec)
        {
            while (bytes.Grows(Native.stigma_event_value(Handle, (UIntPtr)index, bytes.Array, bytes.Capacity, out bytes.Count))) { }
            return codec.Decode(reader, bytes.Array, (int)bytes.Count);
        }

        private void Forget(SceneEvent change)
        {
            if (change.Kind != EventKind.Component)
            {
                names.Remove(change.Holder);
                parts.Remove(change.Holder);
            }
            foreach (var entry in components)
            {
                if (change.Kind == EventKind.Left || (change.Kind == EventKind.Component && change.Number == entry.Value.Number))
                {
                    entry.Value.Forget(change.Holder);
                }
            }
        }

        private ComponentCache<T> CacheOf<T>(Component<T> component)
        {
            if (!components.TryGetValue(component, out var cache))
            {
                cache = components[component] = new ComponentCache<T> { Name = Native.Text(component.Name) };
            }
            if (cache.Number == null && Native.Check(Native.stigma_find_component(Handle, cache.Name, out var number, out var version)))
            {
                if (version != component.Version)
                {
                    throw new StigmaException(
                        $"The server sends version {version} of `{component.Name}`. Generate the game's types again.");
                }
                cache.Number = number;
            }
            return (ComponentCache<T>)cache;
        }

        private Part[] FetchParts(ulong body)
        {
            // The first call of each pair only asks how many there are.
            Native.Check(Native.stigma_corners(Handle, body, null, UIntPtr.Zero, out var count));
            var cornersM = new Vector2d[(int)count];
            Native.Check(Native.stigma_corners(Handle, body, cornersM, count, out count));
            Native.Check(Native.stigma_parts(Handle, body, null, UIntPtr.Zero, out count));
            var pieces = new NativePart[(int)count];
            Native.Check(Native.stigma_parts(Handle, body, pieces, count, out count));
            return Array.ConvertAll(pieces, piece => new Part(piece, cornersM));
        }
    }
}
