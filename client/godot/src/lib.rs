//! Stigma's client as an extension of Godot 4. `docs/godot.md` is the manual.
//!
//! It is a thin layer over `stigma-client`'s `Scene`. The comments on what Godot can see are the editor's help. The nodes
//! that draw are in GDScript, in `project/addons/stigma`.

mod body;
mod client;
mod threads;
mod values;

#[expect(unsafe_code, reason = "Godot calls into this library")]
mod entry {
    use godot::init::{ExtensionLibrary, InitStage, gdextension};

    struct Stigma;

    // SAFETY: only Godot loads it, and the threads that it starts never call Godot.
    #[gdextension(entry_symbol = stigma_init)]
    unsafe impl ExtensionLibrary for Stigma {
        fn on_stage_deinit(stage: InitStage) {
            if stage == InitStage::Scene {
                crate::threads::stop();
            }
        }
    }
}
