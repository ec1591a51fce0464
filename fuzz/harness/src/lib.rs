//! The program generator and the checks that the fuzz targets and the seeded tests share.
pub mod generate;
pub mod seed;
