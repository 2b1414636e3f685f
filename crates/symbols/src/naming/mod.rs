//! Gives each sampled frame its image and function, so that a report needs no binary.
