//! Trigonometry. Java's own results differ between processors in the last bit, and so may these from Spark's.

use std::f64::consts::PI;

use super::Parameter::Real;
use super::{DOUBLE, Function, function};

pub(super) static FUNCTIONS: &[Function] = &[
    function("pi", &[], DOUBLE, |_| Ok(PI.into())),
    function("degrees", &[Real], DOUBLE, |call| Ok(call.real(0).to_degrees().into())),
    function("radians", &[Real], DOUBLE, |call| Ok(call.real(0).to_radians().into())),
    function("sin", &[Real], DOUBLE, |call| Ok(libm::sin(call.real(0)).into())),
    function("cos", &[Real], DOUBLE, |call| Ok(libm::cos(call.real(0)).into())),
    function("tan", &[Real], DOUBLE, |call| Ok(libm::tan(call.real(0)).into())),
    function("csc", &[Real], DOUBLE, |call| Ok(libm::sin(call.real(0)).recip().into())),
    function("sec", &[Real], DOUBLE, |call| Ok(libm::cos(call.real(0)).recip().into())),
    function("cot", &[Real], DOUBLE, |call| Ok(libm::tan(call.real(0)).recip().into())),
    function("asin", &[Real], DOUBLE, |call| Ok(libm::asin(call.real(0)).into())),
    function("acos", &[Real], DOUBLE, |call| Ok(libm::acos(call.real(0)).into())),
    function("atan", &[Real], DOUBLE, |call| Ok(libm::atan(call.real(0)).into())),
    // Adding zero turns -0.0 into 0.0, as Spark does here.
    function("atan2", &[Real, Real], DOUBLE, |call| Ok(libm::atan2(call.real(0) + 0.0, call.real(1) + 0.0).into())),
    function("hypot", &[Real, Real], DOUBLE, |call| Ok(libm::hypot(call.real(0), call.real(1)).into())),
    function("sinh", &[Real], DOUBLE, |call| Ok(libm::sinh(call.real(0)).into())),
    function("cosh", &[Real], DOUBLE, |call| Ok(libm::cosh(call.real(0)).into())),
    function("tanh", &[Real], DOUBLE, |call| Ok(libm::tanh(call.real(0)).into())),
    function("atanh", &[Real], DOUBLE, |call| {
        Ok((0.5 * (libm::log1p(call.real(0)) - libm::log1p(-call.real(0)))).into())
    }),
    function("acosh", &[Real], DOUBLE, |call| Ok(libm::acosh(call.real(0)).into())),
    function("asinh", &[Real], DOUBLE, |call| Ok(libm::asinh(call.real(0)).into())),
];
