using System;
using System.Threading;
using Oddities;
using Stigma;
using static Rig;

/// <summary>A steady frame allocates nothing, even while it steers, sends, and gets notices and changes of plain values.</summary>
internal static class Garbage
{
    private static int notices, reads;
    private static uint taps;

    internal static void Run(string url)
    {
        using (var client = Play.Join(new Login { Url = url, Name = "Tidy" }))
        {
            var count = 0;
            Until(() => Frame(client, count++), () => notices > 3 && taps > 3);
            Check(Allocated(() => GC.KeepAlive(new byte[8])) > 0);
            var (noticesBefore, tapsBefore, readsBefore) = (notices, taps, reads);
            var bytes = Allocated(() =>
            {
                for (count = 0; count < 300 || notices < noticesBefore + 10 || taps < tapsBefore + 10; count++)
                {
                    Frame(client, count);
                    Thread.Sleep(4);
                }
            });
            Console.WriteLine($"{count} frames, {notices - noticesBefore} notices, {reads - readsBefore} reads: {bytes} bytes");
            Check(bytes == 0 && reads - readsBefore > 20 * count);
        }
    }

    private static long Allocated(Action work)
    {
        var before = GC.GetAllocatedBytesForCurrentThread();
        work();
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    private static void Frame(Client client, int count)
    {
        client.Steer(count % 2 - 0.5f, 0, 1);
        client.SetInput(new Controls { Fire = count % 10 == 0 });
        client.SetView(new View { Centre = Centre.Ship, RangeMm = 5000000 });
        if (count % 10 == 0)
        {
            client.Send(Order.OfReport());
        }
        client.Update();
        foreach (var body in client.Bodies)
        {
            reads += client.NameOf(body.Id).Length + (client.TryGet(body.Id, Components.Hull, out Hull _) ? 1 : 0);
            foreach (var part in client.PartsOf(body.Id))
            {
                reads += part.CornersM[0].X > 0 ? 1 : 0;
            }
        }
        foreach (var change in client.Events)
        {
            reads += client.IsAbout(change, Components.Taps) ? 1 : 0;
        }
        foreach (var notice in client.Notices)
        {
            notices += notice.Kind == NoticeKind.Moving ? 1 : 0;
        }
        client.TryGet(Holder.Player, Components.Taps, out taps);
        reads += client.TryGet(Holder.Node, Components._2Roll, out var roll) ? roll.Length : 0;
        reads += client.GetJoints().Count + client.GetSwarms().Count + client.GetPath(Play.Moon, 1000).Count + client.Doubts.Count;
        reads += client.TryGetOrbit(Play.Moon, out _) && client.TryGetBody(Play.Moon, out _) && client.EndReason == null ? 1 : 0;
    }
}
