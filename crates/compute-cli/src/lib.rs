//! The compute program: inspect, check and benchmark devices.
