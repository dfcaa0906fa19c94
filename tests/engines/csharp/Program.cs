using System;
using Stigma;

internal static class Program
{
    /// <summary>It takes "layout", or the addresses of servers of the test game and of the sample game.</summary>
    private static void Main(string[] arguments)
    {
        if (arguments[0] == "layout")
        {
            Layout.Print();
            return;
        }
        Codecs.Run();
        Play.Run(arguments[0], Transport.Quic);
        Play.Run(arguments[0], Transport.WebSocket);
        Play.Refuse(arguments[0], arguments[1]);
        Garbage.Run(arguments[0]);
        UnityEngine.StandIn.Run(arguments[1]);
        Console.WriteLine($"C# on {(Type.GetType("Mono.Runtime") == null ? ".NET" : "Mono")}: ok");
    }
}
