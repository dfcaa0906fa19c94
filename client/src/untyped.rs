//! A game's values by the server's schema, for a program that has none of the game's Rust types.

use std::time::Instant;

use stigma_protocol::schema::{Schema, Type, Value};
use stigma_protocol::wire::{INPUT_BYTES_MAX, MESSAGE_BYTES_MAX, WireError};

use crate::{Client, Error};

/// # With none of the game's types
///
/// A [`Scene`](crate::Scene) has the bytes of components and notices, for [`Types::decode`](stigma_protocol::schema::Types::decode).
impl Client {
    /// The server's description of the game's types. Only a client from [`Connector::join_url`](crate::Connector::join_url)
    /// has it, by the time that it has joined.
    pub fn schema(&self) -> Option<&Schema> {
        self.shared.schema.get()
    }

    /// As [`set_input`](Self::set_input), by the [`schema`](Self::schema).
    pub fn set_input_value(&self, input: &Value) -> Result<(), Error> {
        let schema = self.needed_schema()?;
        self.set_input_bytes(&schema.types.encode(&schema.input, input)?)
    }

    /// As [`send`](Self::send), by the [`schema`](Self::schema).
    pub fn send_value(&self, message: &Value) -> Result<(), Error> {
        let schema = self.needed_schema()?;
        self.send_bytes(&schema.types.encode(&schema.message, message)?)
    }

    /// As [`set_input`](Self::set_input), for one that is encoded. Bytes that do not fit the [`schema`](Self::schema) are refused.
    pub fn set_input_bytes(&self, input: &[u8]) -> Result<(), Error> {
        let own = self.checked(|schema| &schema.input, input, INPUT_BYTES_MAX)?;
        self.shared.lock().move_controls(Instant::now(), |input| input.own = own);
        Ok(())
    }

    /// As [`send`](Self::send), for one that is encoded. Bytes that do not fit the [`schema`](Self::schema) are refused.
    pub fn send_bytes(&self, message: &[u8]) -> Result<(), Error> {
        let bytes = self.checked(|schema| &schema.message, message, MESSAGE_BYTES_MAX)?;
        self.shared.lock().queue_message(bytes)
    }

    fn needed_schema(&self) -> Result<&Schema, Error> {
        self.schema().ok_or_else(|| self.error().unwrap_or(Error::NoSchema))
    }

    /// The server would end the stay for what this refuses.
    fn checked(&self, of: fn(&Schema) -> &Type, bytes: &[u8], bytes_max: usize) -> Result<Vec<u8>, Error> {
        if bytes.len() > bytes_max {
            return Err(Error::Unsendable(WireError::TooLong { bytes: bytes.len(), bytes_max }));
        }
        let schema = self.needed_schema()?;
        schema.types.decode_finite(of(schema), bytes).map(|_| bytes.to_vec()).map_err(Error::Unsendable)
    }
}
