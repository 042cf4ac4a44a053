//! The macros that turn tables into classes.

/// A class that wraps `$inner`. It is built from, prints as and pickles as its text.
///
/// Where an argument of this class is expected, its text will do, and so will each class after `from`.
macro_rules! class {
    ($(#[$doc:meta])* $class:ident($inner:ty) as $name:literal $(, from $source:ident by $convert:expr)*) => {
        $(#[$doc])*
        #[pyclass(frozen, name = $name, module = "conure_polyhedra")]
        pub struct $class(pub $inner);

        impl $crate::convert::ToPython for $inner {
            fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
                Ok(Py::new(py, $class(self))?.into_any())
            }
        }

        impl $crate::convert::FromPython for $inner {
            fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
                if let Ok(own) = object.cast::<$class>() {
                    return Ok(own.get().0.clone());
                }
                $(if let Ok(source) = object.cast::<$source>() {
                    let source = &source.get().0;
                    return $crate::run::run(object.py(), || ($convert)(source));
                })*
                let Ok(text) = object.cast::<pyo3::types::PyString>() else {
                    return Err($crate::convert::wrong_type($name, object));
                };
                let text = text.to_str()?;
                $crate::run::run(object.py(), || <$inner as $crate::convert::Text>::read(text))
            }
        }

        #[pymethods]
        impl $class {
            #[new]
            fn new(value: $crate::convert::Argument<$inner>) -> Self {
                Self(value.0)
            }

            fn __str__(&self) -> String {
                self.0.to_string()
            }

            fn __repr__(&self, py: Python) -> PyResult<String> {
                Ok(format!("{}({})", $name, pyo3::types::PyString::new(py, &self.0.to_string()).repr()?))
            }

            fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, pyo3::types::PyType>, (String,)) {
                (py.get_type::<Self>(), (self.0.to_string(),))
            }
        }
    };
}

/// Methods that run without the interpreter's lock. `name(a: A);` calls the library's method of that name with
/// borrowed arguments, and `name(a: A) => expression;` may use `?` and the wrapped value, `$this`.
macro_rules! methods {
    ($($table:tt)*) => { table! { Argument $($table)* } };
}

/// The same for operators, which leave text and other types to the other operand.
macro_rules! operators {
    ($($table:tt)*) => { table! { Operand $($table)* } };
}

macro_rules! table {
    ($taken:ident $class:ident as $this:ident:
        $($(#[$($attribute:tt)*])* $name:ident($($argument:ident: $type:ty),*) $(=> $body:expr)?;)*
    ) => {
        #[pymethods]
        impl $class {$(
            $(#[$($attribute)*])*
            fn $name(&self, py: Python $(, $argument: $crate::convert::$taken<$type>)*) -> PyResult<Py<PyAny>> {
                let $this = &self.0;
                $(let $argument = $argument.0;)*
                $crate::run::answer(py, || Ok(table!(@body $this.$name($($argument),*) $($body)?)))
            }
        )*}
    };
    (@body $this:ident.$name:ident($($argument:ident),*)) => { $this.$name($(&$argument),*) };
    (@body $this:ident.$name:ident($($argument:ident),*) $body:expr) => { $body };
}
