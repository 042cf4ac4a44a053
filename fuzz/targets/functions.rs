#![cfg_attr(fuzzing, no_main)]

conure_fuzz::target!(functions);
