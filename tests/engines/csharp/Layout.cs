using System;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Stigma;

/// <summary>Prints C that compiles only if the package's structs, enums and functions are those of the header.</summary>
internal static class Layout
{
    private static readonly Type[] Structs =
    {
        typeof(NativeLogin), typeof(Frame), typeof(Vector2d), typeof(Body), typeof(NativePart), typeof(DrawnJoint),
        typeof(Swarm), typeof(Orbit), typeof(SceneEvent), typeof(Centre), typeof(View),
    };

    private static readonly Type[] Enums =
    {
        typeof(Result), typeof(Status), typeof(Transport), typeof(JointKind), typeof(EventKind), typeof(CentreKind),
    };

    internal static void Print()
    {
        Console.WriteLine("#include \"stigma.h\"");
        foreach (var type in Structs)
        {
            Assert($"sizeof({NameOf(type)}) == {Marshal.SizeOf(type)}");
            foreach (var field in type.GetFields(BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic))
            {
                var name = Snake(field.Name).ToLowerInvariant();
                var stored = field.FieldType.IsEnum ? typeof(int) : field.FieldType;
                Assert($"offsetof({NameOf(type)}, {name}) == {Marshal.OffsetOf(type, field.Name)}");
                Assert($"sizeof((({NameOf(type)} *)0)->{name}) == {Marshal.SizeOf(stored)}");
            }
        }
        foreach (var type in Enums)
        {
            foreach (var value in Enum.GetValues(type))
            {
                Assert($"{Snake(NameOf(type) + value.ToString().Replace("WebSocket", "Websocket"))} == {(int)value}");
            }
        }
        Assert($"STIGMA_PLAYER == {Holder.Player}u && STIGMA_NODE == {Holder.Node}u");
        foreach (var function in typeof(Native).GetMethods(BindingFlags.Static | BindingFlags.NonPublic))
        {
            if (function.Name.StartsWith("stigma_", StringComparison.Ordinal))
            {
                var arguments = function.GetParameters().Select(it => it.ParameterType.IsValueType ? "1" : "(void *)0");
                Assert($"sizeof({function.Name}({string.Join(", ", arguments)})) > 0");
            }
        }
    }

    private static void Assert(string condition) => Console.WriteLine($"_Static_assert({condition}, \"\");");

    private static string NameOf(Type type) => "Stigma" + Regex.Replace(type.Name, "^(Native|Drawn|Scene)|2d$", "");

    private static string Snake(string name) => Regex.Replace(name, "(?<=.)[A-Z]", "_$0").ToUpperInvariant();
}
