//! opreport, opannotate and opgprof, on sessions whose every count is known.

mod annotation;
mod breakdowns;
mod call_graphs;
mod calls;
mod clients;
mod columns;
mod comparisons;
mod containers;
mod continuous;
mod fixture;
mod gprof;
mod inputs;
mod live_view;
mod many_sessions;
mod messages;
mod narrowing;
mod odd_input;
mod runtimes;
mod service;
mod specifications;
mod stacks;
mod tables;
mod typed;
mod unnamed;
mod waits;
mod xml;
