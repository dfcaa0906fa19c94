using System;
using System.Linq;
using Oddities;
using Stigma;
using static Rig;

/// <summary>Whole stays on a real server of the test game.</summary>
internal static class Play
{
    internal const ulong Beacon = 1, Planet = 2, Moon = 3;

    internal static Client Join(Login login)
    {
        var client = new Client(login);
        Until(client.Update, () => client.Bodies.Count == 6 || client.EndReason != null);
        Check(client.Frame.Status == Status.Playing && client.Frame.Ship != 0);
        return client;
    }

    internal static void Run(string url, Transport transport)
    {
        using (var client = Join(new Login { Url = url, Name = "Céa", Transport = transport }))
        {
            Check(client.Frame.Transport == transport);
            See(client);
            Fly(client);
            Talk(client);
            Resume(client);
            End(client, url);
        }
    }

    internal static void Refuse(string url, string otherGameUrl)
    {
        Throws<ArgumentException>(() => Join(new Login { Url = null }), "`url` is null");
        Throws<ArgumentException>(() => Join(new Login { Url = url, Name = "a\0b" }), "zero");
        Throws<ArgumentException>(() => Join(new Login { Url = url, Name = "\ud800" }), "");
        Throws<ArgumentException>(() => Join(new Login { Url = url, Key = new byte[3] }), "16 bytes");
        using (var stranger = new Client(new Login { Url = otherGameUrl }))
        {
            Until(stranger.Update, () => stranger.Frame.Status == Status.Ended);
            Check(stranger.EndReason.Contains("oddities") && !stranger.Send(Order.OfReport()));
            Check(!stranger.TryGet(Holder.Node, Components.Hull, out Hull _));
        }

        var client = Join(new Login { Url = url });
        var sample = Sample.Make();
        sample.Text = new string('x', 5000);
        Throws<ArgumentException>(() => client.Send(Order.OfCompare(sample)), "at most 4096");
        sample = Sample.Make();
        sample.Floats.Item1 = float.NaN;
        Throws<ArgumentException>(() => client.Send(Order.OfCompare(sample)), "not finite");
        Throws<ArgumentException>(() => client.SetView(default(View)), "above zero");
        var stale = new Component<Hull>("hull", 2, Components.Hull.Codec);
        Throws<StigmaException>(() => client.TryGet(client.Frame.Ship, stale, out Hull _), "version 1 of `hull`");
        Check(Ask(client, Order.OfHit(1)).Hull == 99);
        client.Dispose();
        client.Dispose();
        Throws<ObjectDisposedException>(client.Update, "");
    }

    private static Notice Ask(Client client, Order order)
    {
        Check(client.Send(order));
        Until(client.Update, () => client.Notices.Count > 0);
        return client.Notices.Single();
    }

    private static void See(Client client)
    {
        var beacon = client.Bodies[0];
        Check(beacon.Id == Beacon && beacon.XMm == 9000000000000000000);
        Check(beacon.PositionM.Y == (300000 - client.Frame.OriginYMm) / 1e3);
        Check(client.NameOf(client.Frame.Ship) == "Céa" && client.NameOf(999).Length == 0 && client.PartsOf(999).Count == 0);
        Check(client.PartsOf(Beacon).Single().CornersM.Select(it => it.X).SequenceEqual(new[] { 4.0, -4, -4, 4 }));
        Check(client.GetJoints().Single().Kind == JointKind.Rod);
        Check(client.TryGetOrbit(Moon, out var orbit) && orbit.Primary == Planet);
        Check(client.GetPath(Moon, orbit.PeriodS).Count > 100);
        client.Follow(Centre.Body(Beacon));
        client.Update();
        Check(client.Bodies[0].PositionM.Y == 0);
        client.Follow(Centre.Ship);
    }

    private static void Fly(Client client)
    {
        client.Steer(1, 0, 0);
        Until(client.Update, () => Ask(client, Order.OfReport()).Moving.ForwardMS > 5);
        client.Steer(0, 0, -1);
        Until(client.Update, () => client.TryGetBody(client.Frame.Ship, out var ship) && ship.SpinRadS < -1);
        client.Steer(0, 0, 0);
    }

    private static void Talk(Client client)
    {
        var ship = client.Frame.Ship;
        Check(client.TryGet(ship, Components.Hull, out var hull) && hull.Points == 100);
        Check(client.TryGet(ship, Components.Class, out var mood) && mood == Mood.SoSo);
        Check(client.TryGet(ship, Components.Components_2, out var seal) && seal.Single() == 42);
        Check(client.TryGet(Holder.Node, Components._2Roll, out var roll) && roll.Contains("Céa"));
        Check(client.Send(Order.OfHit(30)));
        Until(client.Update, () => client.Events.Any(it => it.Holder == ship && client.IsAbout(it, Components.Hull)));
        Check(client.TryGet(ship, Components.Hull, out hull) && hull.Points == 70);
        Check(client.SetInput(new Controls { Fire = true }) && client.SetInput(default(Controls)));
        Until(client.Update, () => client.TryGet(Holder.Player, Components.Taps, out var taps) && taps == 1);

        var compared = Ask(client, Order.OfCompare(Sample.Make())).Compared;
        Check(compared.IsSame && Codecs.Everything.Encode(compared.Sample).SequenceEqual(Codecs.Everything.Encode(Sample.Make())));
        Check(compared.Sample.Tree.Tree_2[1].Pair.Item1.Kind == TreeKind.New && compared.Sample.Letter == "🚀");

        Check(client.PartsOf(ship)[0].CornersM.Count == 3 && client.Send(Order.OfRefit()));
        Until(client.Update, () => client.PartsOf(ship)[0].CornersM.Count == 4 && !client.TryGet(ship, Components.Class, out Mood _));
    }

    private static void Resume(Client client)
    {
        var before = client.Frame;
        client.Reconnect();
        Check(Ask(client, Order.OfHit(5)).Hull == 65);
        Until(client.Update, () => client.Frame.Status == Status.Playing);
        Check(client.Frame.Resumes == 1 && client.Frame.HasKeptSeat && client.Frame.Ship == before.Ship);
        Check(Ask(client, Order.OfHit(5)).Hull == 60);
    }

    private static void End(Client first, string url)
    {
        var ship = first.Frame.Ship;
        using (var client = new Client(new Login { Url = url, Key = first.GetKey() }))
        {
            Until(client.Update, () => client.Doubts.Any(it => it.Kind == EventKind.SeatTakenOver));
            Until(client.Update, () => client.Frame.Ship == ship);
            Check(client.Send(Order.OfScuttle()));
            Until(client.Update, () => client.Events.Any(it => it.Kind == EventKind.Left && it.Holder == ship));
            Check(client.TryGet(ship, Components.Hull, out var hull) && client.NameOf(ship) == "Céa");
            client.Update();
            Check(!client.TryGet(ship, Components.Hull, out hull) && client.NameOf(ship).Length == 0);
            Check(client.Send(Order.OfDismiss()));
            Until(client.Update, () => client.EndReason != null);
            Check(client.EndReason.Contains("as you asked") && client.Frame.CloseCode == 10);
        }
    }
}
