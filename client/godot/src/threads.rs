//! The network's thread. It outlives its clients, so that none stalls a frame while its goodbye is sent.

use std::sync::{Mutex, PoisonError};

use stigma_client::{Connector, Error};

static CONNECTOR: Mutex<Option<Connector>> = Mutex::new(None);

pub(crate) fn connector() -> Result<Connector, Error> {
    let mut shared = CONNECTOR.lock().unwrap_or_else(PoisonError::into_inner);
    let connector = shared.take().map_or_else(|| Connector::new(1), Ok)?;
    Ok(shared.insert(connector).clone())
}

/// Waits up to half a second for the goodbyes.
pub(crate) fn stop() {
    CONNECTOR.lock().unwrap_or_else(PoisonError::into_inner).take();
}
