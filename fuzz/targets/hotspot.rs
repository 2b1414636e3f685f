//! Whatever a JVM's memory holds, reading it ends, and gives code that is consistent in itself.
//!
//! The input flips bits in a tiny, sound JVM, so that it reaches the deepest structures. The tables
//! are left alone, unless the first byte is 255.

#![no_main]

use runtimes::hotspot::{Found, InterpreterFrame, Jvm, Library, Machine};
use runtimes::{Memory, Unreadable};

/// The tables lie from here on. All lower addresses are the structures', over and over.
const TABLES: u64 = 1 << 62;

/// Each type with its fields. All are one byte wide, so that most of their values are of use.
const TYPES: [(&str, &str); 16] = [
    ("CodeHeap", "_memory _segmap _log2_segment_size"),
    ("VirtualSpace", "_low_boundary _high_boundary"),
    ("GrowableArrayBase", "_len"),
    ("GrowableArray<int>", "_len _data"),
    ("HeapBlock::Header", "_used"),
    ("CodeBlob", "_name _size _code_offset _data_offset"),
    (
        "nmethod",
        "_method _compile_id _metadata_offset _scopes_data_offset _scopes_pcs_offset _dependencies_offset",
    ),
    ("CodeBlob", "_frame_size"),
    ("PcDesc", "_pc_offset _scope_decode_offset"),
    ("Method", "_constMethod"),
    (
        "ConstMethod",
        "_constMethod_size _flags _code_size _name_index _signature_index _constants",
    ),
    (
        "ConstantPool",
        "_length _pool_holder _source_file_name_index",
    ),
    ("Klass", "_name"),
    ("Symbol", "_length _body"),
    ("JVMFlag", "flags numFlags _name _addr"),
    ("CodeCache", "_heaps"),
];

struct Process {
    structures: Vec<u8>,
    tables: Vec<u8>,
}

impl Memory for Process {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unreadable> {
        if let Some(offset) = address.checked_sub(TABLES) {
            return self.tables.read(offset, bytes);
        }
        for (byte, at) in bytes.iter_mut().zip(address..) {
            *byte = self.structures[at as usize % self.structures.len()];
        }
        Ok(())
    }
}

/// One heap with one compiled method, which has inlined itself.
fn structures(version: u8) -> Vec<u8> {
    let scopes = [0, 0, 1, 1, 1, 1, 2].map(|number| number + u8::from(version >= 20));
    let parts: [(usize, &[u8]); 17] = [
        // The list of heaps, and the heap.
        (0, &[2, 0, 1, 8]),
        (8, &16_u64.to_ne_bytes()),
        (16, &[128, 255, 8]),
        // The method, its class, its constant part, its lines, and its constants.
        (32, &[40, 112]),
        (40, &[4, 1, 8, 1, 2, 72]),
        (64, &[9, 9]),
        (72, &[3, 33, 1]),
        (96, &112_u64.to_ne_bytes()),
        (104, &116_u64.to_ne_bytes()),
        (112, b"\x01m"),
        (116, b"\x03()V"),
        // The blob's name, its block, and its metadata, scopes and positions.
        (24, b"nmethod"),
        (128, &[1, 24, 127, 7, 127, 32, 1, 15, 23, 31, 63]),
        (144, &32_u64.to_ne_bytes()),
        (152, &scopes),
        (160, &[8, 1]),
        (176, &[16, 4]),
    ];
    let mut memory = vec![0; 1024];
    for (address, bytes) in parts {
        memory[address..][..bytes.len()].copy_from_slice(bytes);
    }
    memory
}

fn tables(version: u8) -> (Vec<u8>, Library) {
    let mut tables = Vec::new();
    let mut put = |bytes: &[u8]| {
        tables.extend(bytes);
        tables.push(0);
        TABLES + (tables.len() - bytes.len() - 1) as u64
    };
    let (byte, version) = (put(b"u1"), put(&[version]));
    let (mut types, mut fields) = (vec![byte, 1, put(b"HeapBlock"), 1], Vec::new());
    for name in ["_vm_major_version", "_vm_security_version"] {
        fields.extend([
            put(b"Abstract_VM_Version"),
            put(name.as_bytes()),
            byte,
            version,
        ]);
    }
    for (name, names) in TYPES {
        // An `nmethod` begins with a `CodeBlob`.
        let (holder, first) = (put(name.as_bytes()), if name == "nmethod" { 4 } else { 0 });
        types.extend([holder, 16]);
        for (field, offset) in names.split(' ').zip(first..) {
            fields.extend([holder, put(field.as_bytes()), byte, offset]);
        }
    }
    let mut put_list = |mut words: Vec<u64>| {
        words.extend([0; 4]);
        put(&Vec::from_iter(
            words.into_iter().flat_map(u64::to_ne_bytes),
        ))
    };
    let exports = [
        ("Structs", put_list(fields)),
        ("StructEntryArrayStride", 32),
        ("StructEntryTypeNameOffset", 0),
        ("StructEntryFieldNameOffset", 8),
        ("StructEntryTypeStringOffset", 16),
        ("StructEntryIsStaticOffset", 24),
        ("StructEntryOffsetOffset", 24),
        ("StructEntryAddressOffset", 24),
        ("Types", put_list(types)),
        ("TypeEntryArrayStride", 16),
        ("TypeEntryTypeNameOffset", 0),
        ("TypeEntrySizeOffset", 8),
    ];
    let exports = exports.map(|(name, value)| (name.to_owned(), put(&value.to_ne_bytes())));
    let library = Library {
        exports: exports.into_iter().collect(),
        stub_list: Some(8),
    };
    tables.resize(tables.len() + 256, 0);
    (tables, library)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [version, input @ ..] = data else { return };
    let (tables, mut library) = tables(8 + version % 18);
    let mut structures = structures(8 + version % 18);
    (structures.iter_mut().zip(input)).for_each(|(byte, flips)| *byte ^= flips);
    if *version == u8::MAX {
        (library.exports.values_mut()).for_each(|address| *address -= TABLES);
    }
    let process = Process { structures, tables };
    let Ok(mut jvm) = Jvm::open(Box::new(process), &library, || 1) else {
        assert_eq!(*version, u8::MAX);
        return;
    };
    if input.is_empty() && *version != u8::MAX {
        jvm.visit(136, Some(1));
        let found = jvm.code_at(136, Some(1));
        assert!(matches!(found, Some(Found::Code(code)) if code.scopes.len() == 2));
    }
    for address in (0..256).step_by(8) {
        jvm.visit(address, Some(1));
        let registers = std::array::from_fn(|number| address + 32 * u64::from(number == 13));
        let frame = InterpreterFrame {
            sp: 0,
            pointer: address,
            stack: input,
            registers: Some(&registers).filter(|_| address % 16 == 0),
        };
        if let Some(call) = jvm.visit_frame(&frame, Some(1)) {
            jvm.code_at(call.address, Some(2));
        }
        let Some(Found::Code(code)) = jvm.code_at(address, Some(1)) else {
            continue;
        };
        for machine in [Machine::Aarch64, Machine::Power, Machine::S390x] {
            code.frame_at(machine, address, address % 16 == 0);
        }
        assert!(address - code.start < code.size.into());
        assert!(code.bytes.iter().all(|all| all.len() == code.size as usize));
        assert!(code.positions.is_sorted_by(|a, b| a.end < b.end));
        assert!(code.positions.iter().all(|at| at.scope < code.scopes.len()));
        assert!(
            (0..)
                .zip(&code.scopes)
                .all(|(index, scope)| scope.caller < Some(index))
        );
    }
});
