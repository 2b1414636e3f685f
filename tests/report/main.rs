//! opreport, opannotate and opgprof, on sessions whose every count is known.

mod annotation;
mod breakdowns;
mod call_graphs;
mod clients;
mod columns;
mod comparisons;
mod containers;
mod continuous;
mod fixture;
mod gprof;
mod inputs;
mod messages;
mod narrowing;
mod odd_input;
mod runtimes;
mod service;
mod specifications;
mod stacks;
mod tables;
mod unnamed;
mod xml;
