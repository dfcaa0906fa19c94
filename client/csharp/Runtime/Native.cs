using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Stigma
{
    internal enum Result
    {
        Ok,
        BadArgument,
        TooSmall,
        NotFound,
        NotJoined,
        Busy,
        Ended,
        Failed,
        Panicked,
    }

    [StructLayout(LayoutKind.Sequential)]
    internal struct NativeLogin
    {
        internal IntPtr Url;
        internal IntPtr Name;
        internal IntPtr Token;
        internal IntPtr Game;
        internal IntPtr Key;
        internal UIntPtr KeyLength;
        internal uint GameVersion;
        internal Transport Transport;
        internal uint ResumeForMs;
        internal uint IsSpectating;
    }

    /// <summary>The functions of stigma.h. Every argument is blittable, so a call pins and never copies.</summary>
    internal static class Native
    {
        private const string Library = "stigma_c";
        private const CallingConvention C = CallingConvention.Cdecl;

        /// <summary>It throws at what is not UTF-8, where the default would put another character.</summary>
        internal static readonly UTF8Encoding Utf8 = new UTF8Encoding(false, true);

        /// <summary>Text as C takes it.</summary>
        internal static byte[] Text(string text)
        {
            if (text != null && text.IndexOf('\0') >= 0)
            {
                throw new ArgumentException("Text for the library may not hold a zero.", nameof(text));
            }
            return text == null ? null : Utf8.GetBytes(text + "\0");
        }

        /// <summary>Whether a call did what was asked. It throws unless a sound program can meet the reason.</summary>
        internal static bool Check(Result result)
        {
            switch (result)
            {
                case Result.BadArgument:
                    throw new ArgumentException(LastError());
                case Result.Failed:
                case Result.Panicked:
                    throw new StigmaException(LastError());
                default:
                    return result == Result.Ok;
            }
        }

        private static string LastError()
        {
            var text = stigma_last_error();
            var length = 0;
            while (Marshal.ReadByte(text, length) != 0)
            {
                length++;
            }
            var bytes = new byte[length];
            Marshal.Copy(text, bytes, 0, length);
            return Utf8.GetString(bytes);
        }

        [DllImport(Library, CallingConvention = C)]
        internal static extern IntPtr stigma_last_error();

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_join(ref NativeLogin login, out ulong client);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_leave(ulong client);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_shutdown();

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_reconnect(ulong client);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_end_reason(
            ulong client, [Out] byte[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_key(ulong client, [Out] byte[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_steer(ulong client, float forward, float left, float turn);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_set_input(ulong client, byte[] bytes, UIntPtr length);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_send(ulong client, byte[] bytes, UIntPtr length);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_set_views(ulong client, View[] views, UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_set_view_bodies(ulong client, ushort count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_follow(ulong client, ref Centre centre);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_update(ulong client, out Frame frame);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_bodies(
            ulong client, [Out] Body[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_body(ulong client, ulong id, out Body body);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_name(
            ulong client, ulong body, [Out] byte[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_parts(
            ulong client, ulong body, [Out] NativePart[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_corners(
            ulong client, ulong body, [Out] Vector2d[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_joints(
            ulong client, [Out] DrawnJoint[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_swarms(
            ulong client, [Out] Swarm[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_orbit(ulong client, ulong body, out Orbit orbit);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_path(
            ulong client, ulong body, double durationS, [Out] Vector2d[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_component(
            ulong client, ulong holder, byte[] name, [Out] byte[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_find_component(
            ulong client, byte[] name, out uint number, out uint version);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_events(
            ulong client, [Out] SceneEvent[] items, UIntPtr capacity, out UIntPtr count);

        [DllImport(Library, CallingConvention = C)]
        internal static extern Result stigma_event_value(
            ulong client, UIntPtr index, [Out] byte[] items, UIntPtr capacity, out UIntPtr count);
    }
}
