//! Each language and mode. The expected C++ is what `c++filt -i` prints.

use oprofile_symbols::{Demangling, demangle};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[track_caller]
fn assert_all(mode: Demangling, table: &str) {
    for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let (name, expected) = row.split_once(' ').unwrap();
        assert_eq!(demangle(name, mode), expected);
    }
}

#[test]
fn cxx_as_binutils_prints_it() {
    assert_all(
        Demangling::Normal,
        "main main
         i i
         _Zbroken _Zbroken
         ._Z1fv f()
         _Z1fv@plt f()@plt
         _Z1fv@@V_1 f()@@V_1
         _Z1fi.isra.0.cold f(int) [clone .isra.0] [clone .cold]
         _ZNSolsEDn std::ostream::operator<<(decltype(nullptr))
         _ZNSirsERb std::istream::operator>>(bool&)
         _ZNSoD1Ev std::basic_ostream<char, std::char_traits<char> >::~basic_ostream()
         _Z1f1AILj1ELm2ELln3EE f(A<1u, 2ul, -3l>)
         _Z1fSt8functionIFviEE f(std::function<void (int)>)
         _Z1f1AIiJEE f(A<int>)
         _Z1f1AIXadL_Z1giEEE f(A<&(g(int))>)
         _ZN1AC2IiEET_l A::A<int>(int, long)
         _Z1fIJiA3_cPFvvEEEvDpRKT_ void f<int, char [3], void (*)()>(int const&, char const (&) [3], void (* const&)())
         _Z1fIJRilEEvDpOT_ void f<int&, long>(int&, long&&)
         _ZZ1fIiEvT_ENKUlvE_clEv f<int>(int)::{lambda()#1}::operator()() const
         _Z1fIiENSt9enable_ifIXsrSt6is_podIT_E5valueEvE4typeES2_ std::enable_if<std::is_pod<int>::value, void>::type f<int>(int)
         _Z1fIJEEviDpOT_ void f<>(int)
         _ZlsI1AILj1EEEvT_ void operator<< <A<1u> >(A<1u>)",
    );
}

#[test]
fn rust_without_hashes() {
    assert_all(
        Demangling::Normal,
        "_ZN4core3fmt5write17h0123456789abcdefE core::fmt::write
         _ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.12 std::rt::lang_start::{{closure}}
         _RNvCs1234_7mycrate3foo mycrate::foo",
    );
}

#[test]
fn java() {
    assert_all(
        Demangling::Normal,
        "Lp/C;m([IJ)Z~1 boolean p.C.m(int[], long)~1
         Lp/q/C;m(I[[Ljava/lang/String;)V#0%42 void p.q.C.m(int, java.lang.String[][])#0%42
         LC;<init>()V void C.<init>()
         Lp/C;m(Q)V Lp/C;m(Q)V
         Loop Loop",
    );
}

#[test]
fn none_changes_only_the_markers() {
    assert_all(
        Demangling::None,
        "_Z1fv _Z1fv\n?x (no symbols)\n??.init anonymous symbol from section .init",
    );
}

#[test]
fn smart_leaves_out_defaults() {
    assert_all(
        Demangling::Smart,
        "_Z1fRSt3mapIilSt4lessIiESaISt4pairIKilEEE f(map<int, long>&)
         _Z1fSt6vectorIS_IiSaIiEESaIS1_EE f(vector<vector<int>>)
         _Z1fSt6vectorIi4PoolIiEE f(vector<int, Pool<int>>)
         _Z1fSt3setIiSt7greaterIiESaIiEE f(set<int, greater<int>>)
         _Z1fSt5stackIiSt5dequeIiSaIiEEE f(stack<int>)
         _Z1fNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE f(__cxx11::string)
         _Z1fRSt13basic_ostreamIwSt11char_traitsIwEE f(wostream&)
         _Z1fN9__gnu_cxx17__normal_iteratorIPKiSt6vectorIiSaIiEEEE f(vector<int>::const_iterator)
         _Z1fSt8_Rb_treeIiSt4pairIKilESt10_Select1stIS2_ESt4lessIiESaIS2_EE f(_Rb_tree<int, pair<int const, long>, int const>)
         _Z1fSt4fposI11__mbstate_tE f(streampos)
         _Z1fSt7num_putIcSt19ostreambuf_iteratorIcSt11char_traitsIcEEE f(num_put<char>)
         _ZN12_GLOBAL__N_15mystd1fEv mystd::f()
         _ZltRKSt6vectorIiSaIiEES3_ operator<(vector<int> const&, vector<int> const&)",
    );
}

#[test]
fn a_name_that_expands_exponentially_is_left_alone() {
    let mut name = "_Z1f1AIiiE".to_owned();
    for previous in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars() {
        name += &format!("S_IS{previous}_S{previous}_E");
    }
    assert_eq!(demangle(&name, Demangling::Smart), name);
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_name_gives_some_text(
        start in prop::sample::select(&["_Z1fI", "_ZN1AC1I", "_Z1fIJ", "_ZN", "_R", "Lé;("][..]),
        parts in prop::collection::vec(prop::sample::select(&[
            "E", "E", "EE", "J", "I", "v", "i", "1A", "2é", "DpRKT_", "DpOT_", "T_", "S_", "A3_",
            "F", "P", "R", "K", "Lj1E", "XadL_Z1g", "lt", "gt", "17h", "[", ")", "U2$R", "Sa",
        ][..]), 0..10),
    ) {
        let name = start.to_owned() + &parts.concat();
        let text = demangle(&name, Demangling::Smart);
        prop_assert!(!text.is_empty() && !text.contains(char::is_control));
    }
}
