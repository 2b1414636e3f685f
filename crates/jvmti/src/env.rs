//! The few functions of JVMTI that the agent calls. They are declared here, by their numbers in
//! the specification, so that no JDK is needed to build it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute_copy;
use std::ptr::null_mut;
use std::slice;

/// An object of JNI or JVMTI begins with a pointer to its table of functions.
type Object = *const *const *const c_void;

pub const VM_INIT: i32 = 50;
pub const COMPILED_METHOD_LOAD: i32 = 68;
pub const COMPILED_METHOD_UNLOAD: i32 = 69;
pub const DYNAMIC_CODE_GENERATED: i32 = 70;

/// Positions among the bit-fields of `jvmtiCapabilities`.
#[derive(Clone, Copy)]
pub enum Capability {
    SourceFileNames = 11,
    LineNumbers = 12,
    CompiledMethodEvents = 27,
}

/// A `JavaVM *`. Only the JVM makes values of this type and of the next three.
#[repr(transparent)]
pub struct Vm(Object);

/// A `jvmtiEnv *`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(Object);

// SAFETY: unlike JNI's, an environment of JVMTI works in all threads.
unsafe impl Send for Env {}

/// A `jmethodID`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Method(*const c_void);

/// A `jclass`, which lasts until the event's callback returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Class(*const c_void);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct LineNumber {
    pub first_bytecode: i64,
    pub line: i32,
}

/// A function of JVMTI has returned an error. The agent treats all of them alike.
pub struct Refused;

fn check(status: i32) -> Result<(), Refused> {
    if status == 0 { Ok(()) } else { Err(Refused) }
}

/// Calls function `$number` of an environment.
macro_rules! call {
    ($env:expr, $number:literal $(, $argument:expr => $type:ty)*) => {{
        let function: unsafe extern "C" fn(Env $(, $type)*) -> i32 = $env.function($number);
        check(function($env $(, $argument)*))
    }};
}

/// # Safety
/// `first` is null or points to `count` values.
pub unsafe fn array<'a, T>(first: *const T, count: i32) -> &'a [T] {
    if first.is_null() || count <= 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(first, count as usize) }
}

impl Vm {
    pub fn jvmti(&self) -> Option<Env> {
        const GET_ENV: usize = 6;
        const JVMTI_VERSION_1_0: i32 = 0x3001_0000;
        let mut env = Env(std::ptr::null());
        // SAFETY: that entry of a JavaVM's table has this type.
        let status = unsafe {
            let get_env: unsafe extern "C" fn(Object, &mut Env, i32) -> i32 =
                transmute_copy(&*(*self.0).add(GET_ENV));
            get_env(self.0, &mut env, JVMTI_VERSION_1_0)
        };
        (status == 0).then_some(env)
    }
}

impl Env {
    pub fn add_capability(self, capability: Capability) -> Result<(), Refused> {
        // C compilers fill a word with bit-fields from the end that comes first in memory.
        let bit = capability as u32;
        let bit = if cfg!(target_endian = "big") {
            31 - bit
        } else {
            bit
        };
        // SAFETY: the types of AddCapabilities.
        unsafe { call!(self, 142, &[1 << bit, 0, 0, 0] => &[u32; 4]) }
    }

    /// Has each function called for its event, while that is enabled.
    ///
    /// # Safety
    /// Each function has the type that the specification gives for its event.
    pub unsafe fn set_callbacks(self, callbacks: &[(i32, *const ())]) -> Result<(), Refused> {
        let mut table = [std::ptr::null(); (DYNAMIC_CODE_GENERATED - VM_INIT + 1) as usize];
        for &(event, callback) in callbacks {
            table[(event - VM_INIT) as usize] = callback;
        }
        // SAFETY: the types of SetEventCallbacks.
        unsafe {
            call!(self, 122, table.as_ptr() => *const *const (), size_of_val(&table) as i32 => i32)
        }
    }

    pub fn set_enabled(self, event: i32, is_enabled: bool) -> Result<(), Refused> {
        // SAFETY: the types of SetEventNotificationMode.
        unsafe {
            let set_mode: unsafe extern "C" fn(Env, i32, i32, *mut c_void, ...) -> i32 =
                self.function(2);
            check(set_mode(self, is_enabled.into(), event, null_mut()))
        }
    }

    pub fn system_property(self, name: &CStr) -> Option<CString> {
        let mut value = null_mut();
        // SAFETY: the types of GetSystemProperty, which allocates the string.
        unsafe {
            call!(self, 131, name.as_ptr() => *const c_char, &mut value => &mut *mut c_char)
                .ok()?;
            Some(self.take_string(value))
        }
    }

    /// Has `event` sent for all the code that is there already.
    pub fn replay(self, event: i32) -> Result<(), Refused> {
        // SAFETY: the types of GenerateEvents.
        unsafe { call!(self, 123, event => i32) }
    }

    pub fn class_of(self, method: Method) -> Option<Class> {
        let mut class = Class(std::ptr::null());
        // SAFETY: the types of GetMethodDeclaringClass.
        unsafe { call!(self, 65, method => Method, &mut class => &mut Class) }.ok()?;
        Some(class)
    }

    pub fn signature(self, class: Class) -> Option<CString> {
        let mut signature = null_mut();
        // SAFETY: the types of GetClassSignature, which allocates the string.
        unsafe {
            call!(self, 48, class => Class, &mut signature => &mut *mut c_char, None => Option<&mut *mut c_char>).ok()?;
            Some(self.take_string(signature))
        }
    }

    pub fn source_file(self, class: Class) -> Option<CString> {
        let mut name = null_mut();
        // SAFETY: the types of GetSourceFileName, which allocates the string.
        unsafe {
            call!(self, 50, class => Class, &mut name => &mut *mut c_char).ok()?;
            Some(self.take_string(name))
        }
    }

    pub fn name_and_descriptor(self, method: Method) -> Option<[CString; 2]> {
        type Out = *mut *mut c_char;
        let (mut name, mut descriptor) = (null_mut(), null_mut());
        // SAFETY: the types of GetMethodName, which allocates the strings.
        unsafe {
            call!(self, 64, method => Method, &mut name => Out, &mut descriptor => Out, null_mut() => Out).ok()?;
            Some([name, descriptor].map(|text| self.take_string(text)))
        }
    }

    pub fn line_numbers(self, method: Method) -> Option<Vec<LineNumber>> {
        let (mut count, mut table) = (0, null_mut());
        // SAFETY: the types of GetLineNumberTable, which allocates `count` entries.
        unsafe {
            call!(self, 70, method => Method, &mut count => &mut i32, &mut table => &mut *mut LineNumber).ok()?;
            let numbers = array(table, count).to_vec();
            self.deallocate(table.cast());
            Some(numbers)
        }
    }

    /// # Safety
    /// `F` is the type of the function with this number, which counts from 1.
    unsafe fn function<F>(self, number: usize) -> F {
        // SAFETY: the caller's promise.
        unsafe { transmute_copy(&*(*self.0).add(number - 1)) }
    }

    /// # Safety
    /// JVMTI allocated `text`, which is not used again.
    unsafe fn take_string(self, text: *mut c_char) -> CString {
        // SAFETY: the caller's promise.
        unsafe {
            let copy = CStr::from_ptr(text).to_owned();
            self.deallocate(text.cast());
            copy
        }
    }

    /// # Safety
    /// JVMTI allocated `memory`, which is not used again.
    unsafe fn deallocate(self, memory: *mut c_void) {
        // SAFETY: the types of Deallocate, and the caller's promise.
        let _ = unsafe { call!(self, 47, memory => *mut c_void) };
    }
}
