using System.Collections.Generic;
using Oddities;
using Stigma;

/// <summary>The value that the test game spells out in Rust.</summary>
internal static class Sample
{
    internal static Everything Make() => new Everything
    {
        Small = (255, -128, 251, -300, 70000, int.MinValue),
        Wide = (
            ulong.MaxValue,
            long.MinValue,
            new Wide { High = ulong.MaxValue, Low = ulong.MaxValue - 1 },
            new Wide { High = ulong.MaxValue - 1, Low = ulong.MaxValue }),
        Floats = (0.5f, -1e300),
        Letter = "🚀",
        Text = "héllo",
        Bytes = new byte[] { 1, 255 },
        Id = 7,
        Place = new DVec2 { Item1 = 1.5, Item2 = -2 },
        Maybe = new Option<string>[] { null, "x" },
        Nine = new byte[] { 1, 2, 3, 4, 5, 6, 7, 8, 9 },
        Eight = new EverythingEight { Item1 = 1, Item2 = true, Item3 = 3, Item4 = 4, Item5 = 5, Item6 = 6, Item7 = 7, Item8 = "8" },
        One = new byte[] { 1 },
        Stock = new Dictionary<string, uint> { ["ore"] = 3 },
        Grid = new[] { (((sbyte)-1, (sbyte)2), Mood.SoSo) },
        Names = new Names
        {
            Class = 1,
            Names_2 = 2,
            ToString_2 = 3,
            HitPoints = 4,
            HitPoints_2 = 5,
            _ = 6,
            _3d = 7,
            GrößeU1F680 = 8,
            X = 9,
            Proto = 10,
        },
        Tree = Tree.OfTree2(new[] { Tree.OfKind2(), Tree.OfPair((Tree.OfNew(new TreeNew { In = Mood.Null }), 2)) }),
        Chain = new Chain { Next = new Chain() },
        Void = new Void(),
        Clashes = (new Client_2(), new Map { Item1 = 1, Item2 = 2 }, new Codecs_2 { System = true }, new Interface { Value = 3 }),
    };
}
