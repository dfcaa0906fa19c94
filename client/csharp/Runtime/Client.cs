using System;

namespace Stigma
{
    /// <summary>One player on a server. The subcommand <c>types</c> generates a subclass for a game.</summary>
    public abstract class Client<TInput, TMessage, TNotice> : Connection
    {
        private readonly Codec<TInput> inputCodec;
        private readonly Codec<TMessage> messageCodec;
        private readonly Codec<TNotice> noticeCodec;
        private readonly Writer writer = new Writer();
        private readonly Buffer<TNotice> notices = new Buffer<TNotice>();
        private readonly Buffer<Doubt<TMessage, TNotice>> doubts = new Buffer<Doubt<TMessage, TNotice>>();

        /// <summary>Begins to join, and returns at once. A server of any other game or version refuses it.</summary>
        protected Client(
            Login login, string game, uint gameVersion, Codec<TInput> input, Codec<TMessage> message, Codec<TNotice> notice)
            : base(login, game, gameVersion)
        {
            inputCodec = input;
            messageCodec = message;
            noticeCodec = notice;
        }

        /// <summary>The game's notices that came between the last two updates, oldest first.</summary>
        public Items<TNotice> Notices => notices.Items;

        /// <summary>What came into doubt between them, as by a crash of the server or a lost seat.</summary>
        public Items<Doubt<TMessage, TNotice>> Doubts => doubts.Items;

        /// <summary>
        /// Moves the game's own controls, which may take 48 bytes. Only a change is sent, so call it on every frame. It gives
        /// false if the client has yet to join.
        /// </summary>
        public bool SetInput(TInput input)
        {
            inputCodec.Encode(writer, input);
            return Native.Check(Native.stigma_set_input(Handle, writer.Written, (UIntPtr)writer.Length));
        }

        /// <summary>
        /// Sends one of the game's messages, which may take 4 KiB. It arrives once and in order, or else comes back as a doubt. It
        /// gives false, and sends nothing, if the client has yet to join, has ended, or has 256 messages waiting.
        /// </summary>
        public bool Send(TMessage message)
        {
            messageCodec.Encode(writer, message);
            return Native.Check(Native.stigma_send(Handle, writer.Written, (UIntPtr)writer.Length));
        }

        /// <inheritdoc/>
        public sealed override void Update()
        {
            base.Update();
            notices.Clear();
            doubts.Clear();
            for (var index = 0; index < Events.Count; index++)
            {
                var kind = Events[index].Kind;
                if (kind == EventKind.Notice)
                {
                    notices.Add(EventValue(index, noticeCodec));
                }
                else if (kind >= EventKind.MessageInDoubt)
                {
                    doubts.Add(new Doubt<TMessage, TNotice>
                    {
                        Kind = kind,
                        Message = kind == EventKind.MessageInDoubt ? EventValue(index, messageCodec) : default(TMessage),
                        Notice = kind == EventKind.NoticeInDoubt ? EventValue(index, noticeCodec) : default(TNotice),
                        Count = Events[index].Number,
                    });
                }
            }
        }
    }
}
