#![cfg(test)]

mod cases;
mod corpus;
mod manual;
