//! The kit must pass what is right, and catch and explain what is not.

mod broken;
mod case_files;
mod explanations;
mod faults;
mod verdicts;
