using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using static Rig;

// A stand-in for the little of Unity that the manual's example uses. It shows that the example uses the package rightly,
// and nothing about Unity itself.
namespace UnityEngine
{
    internal static class StandIn
    {
        internal static readonly List<GameObject> Objects = new List<GameObject>();
        internal static readonly List<string> Lines = new List<string>();

        internal static void Run(string url)
        {
            var script = new Flying { Url = url };
            Call(script, "Start");
            Until(() => Call(script, "Update"), () => Objects.Count > 10);
            var station = Objects.First(it => it.Name == "Lantern Station");
            Until(() => Call(script, "Update"), () => Math.Abs(station.transform.position.x) + Math.Abs(station.transform.position.y) > 250);
            Input.Pressed = KeyCode.F;
            Call(script, "Update");
            Input.Pressed = null;
            Until(() => Call(script, "Update"), () => Lines.Any(it => it.Contains("of a station")));
            Check(Lines.Any(it => it.StartsWith("Health: ", StringComparison.Ordinal)));
            Call(script, "OnDestroy");
        }

        private static void Call(Flying script, string name) =>
            typeof(Flying).GetMethod(name, BindingFlags.Instance | BindingFlags.NonPublic).Invoke(script, null);
    }

    public enum KeyCode { Space, F }

    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z = 0)
        {
            this.x = x;
            this.y = y;
            this.z = z;
        }
    }

    public struct Quaternion
    {
        public float Degrees;

        public static Quaternion Euler(float x, float y, float z) => new Quaternion { Degrees = x + y + z };
    }

    public static class Mathf
    {
        public const float Rad2Deg = 57.29578f;
    }

    public static class Debug
    {
        public static void Log(object line) => StandIn.Lines.Add(line.ToString());
    }

    public static class Input
    {
        internal static KeyCode? Pressed;

        public static float GetAxis(string name) => name == "Vertical" ? 1 : 0;

        public static bool GetKey(KeyCode key) => key == Pressed;

        public static bool GetKeyDown(KeyCode key) => key == Pressed;
    }

    public class Transform
    {
        public Vector3 position;
        public Quaternion rotation;

        public void SetParent(Transform parent, bool worldPositionStays) { }
    }

    public class Shader
    {
        public static Shader Find(string name) => new Shader();
    }

    public class Material
    {
        public Material(Shader shader) { }
    }

    public class LineRenderer
    {
        public bool useWorldSpace, loop;
        public float widthMultiplier;
        public int positionCount;
        public Material sharedMaterial;

        public void SetPosition(int index, Vector3 position) => Check(index < positionCount);
    }

    public class GameObject
    {
        public readonly Transform transform = new Transform();
        internal readonly string Name;

        public GameObject(string name)
        {
            Name = name;
            StandIn.Objects.Add(this);
        }

        public T AddComponent<T>() where T : new() => new T();
    }

    public class MonoBehaviour
    {
        public bool enabled = true;

        public static void Destroy(GameObject gone) => Check(StandIn.Objects.Remove(gone));
    }
}
