using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

internal static class Rig
{
    internal static void Check(bool holds, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
    {
        if (!holds)
        {
            throw new InvalidOperationException($"{file}:{line}: not so");
        }
    }

    internal static void Throws<T>(Action call, string words, [CallerLineNumber] int line = 0) where T : Exception
    {
        try
        {
            call();
        }
        catch (T error) when (error.Message.Contains(words))
        {
            return;
        }
        throw new InvalidOperationException($"line {line}: nothing was thrown");
    }

    internal static void Until(Action frame, Func<bool> holds, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
    {
        var watch = Stopwatch.StartNew();
        for (frame(); !holds(); frame())
        {
            Check(watch.Elapsed.TotalSeconds < 60, file, line);
            Thread.Sleep(5);
        }
    }
}
