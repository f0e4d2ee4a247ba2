//! The kit must pass what is right, and catch and explain what is not.

mod adders;
mod attention;
mod broken;
mod case_files;
mod explanations;
mod faults;
mod flash;
mod outside;
mod sums;
mod suspects;
mod verdicts;
