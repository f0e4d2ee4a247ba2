//! Tests of the GPU runtime, on the simulator and on hardware.
