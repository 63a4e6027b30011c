//! Predictions against targets: ranks, log-sum-exp, pair counts and errors.
