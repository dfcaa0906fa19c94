using System;

namespace Stigma
{
    /// <summary>The library has failed, or the server's values are not of the generated types.</summary>
    public sealed class StigmaException : Exception
    {
        internal StigmaException(string message) : base(message)
        {
        }
    }
}
