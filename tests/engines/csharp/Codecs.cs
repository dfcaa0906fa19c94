using System;
using System.Linq;
using Oddities;
using Stigma;
using static Rig;

/// <summary>Generated codecs on bad bytes and bad values.</summary>
internal static class Codecs
{
    internal static readonly Codec<Everything> Everything =
        new Codec<Everything>(Oddities.Codecs.ReadEverything, Oddities.Codecs.WriteEverything);

    internal static void Run()
    {
        var whole = Everything.Encode(Sample.Make());
        Check(Everything.Encode(Everything.Decode(whole)).SequenceEqual(whole));
        Throws<StigmaException>(() => Everything.Decode(whole.Concat(new byte[1]).ToArray()), "after its end");
        var refused = 0;
        for (var at = 0; at < whole.Length; at++)
        {
            Throws<StigmaException>(() => Everything.Decode(whole.Take(at).ToArray()), "not of its generated type");
            foreach (var other in new byte[] { 0, 2, 0x80, 250, 251, 252, 253, 254, 255 })
            {
                var damaged = (byte[])whole.Clone();
                damaged[at] = other;
                try
                {
                    Everything.Decode(damaged);
                }
                catch (StigmaException)
                {
                    refused++;
                }
            }
        }
        Check(refused > whole.Length);

        var chains = new Codec<Chain>(Oddities.Codecs.ReadChain, Oddities.Codecs.WriteChain);
        Throws<StigmaException>(() => chains.Decode(Enumerable.Repeat((byte)1, 1000000).ToArray()), "too deeply");
        var units = new Codec<Unit[]>(reader => reader.Array(it => it.Unit()), (writer, all) => writer.Array(all, (it, unit) => it.Unit(unit)));
        Check(units.Decode(units.Encode(new Unit[1024])).Length == 1024);
        Throws<StigmaException>(() => units.Decode(units.Encode(new Unit[1100])), "longer than its bytes");
        var ring = new Chain();
        ring.Next = ring;
        Throws<ArgumentException>(() => chains.Encode(ring), "holds itself");
        Throws<ArgumentNullException>(() => chains.Encode(null), "");
        Throws<ArgumentOutOfRangeException>(() => Components.Class.Codec.Encode((Mood)2), "");
    }
}
