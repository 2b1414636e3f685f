# Wraps files that `cargo xtask dist` has built. It defines package_version and built_files.

# SLES 11's rpm 4.4 knows neither xz nor zstd, and only MD5 for the digests of files.
%global _binary_payload w9.gzdio
%global _binary_filedigest_algorithm 1
%global _buildhost localhost
%global _build_id_links none
%global debug_package %{nil}
%global __os_install_post %{nil}
%global loader_file /etc/ld.so.conf.d/oprofile-rs-agents.conf

Name: oprofile-rs
Version: %{package_version}
Release: 1
Summary: OProfile's tools for today's Linux hosts
License: MIT
Provides: oprofile = 1.5.0
Provides: oprofile-jit = 1.5.0
Provides: oprofile-devel = 1.5.0
# rpm takes --prefix only for a package with one prefix.
Prefix: /usr

%description
A sampling profiler and event counter with OProfile's commands: operf, ocount,
opreport, opannotate and the rest, and the agents that name JIT code.

%install
mkdir -p %{buildroot}/usr
cp -a %{built_files}/. %{buildroot}/usr
chmod -R u+rw,go=u-w %{buildroot}/usr

# A JVM finds -agentlib:jvmti_oprofile on the loader's path, which only root can change.
%post
if [ -w /etc/ld.so.conf.d ]; then
    umask 022
    echo "$RPM_INSTALL_PREFIX/lib64/oprofile" >%{loader_file} && /sbin/ldconfig
fi

%postun
if [ -w /etc/ld.so.conf.d ]; then
    [ "$1" != 0 ] || rm -f %{loader_file}
    /sbin/ldconfig
fi

%files
%defattr(-,root,root)
/usr/bin/*
/usr/include/opagent.h
/usr/lib/systemd/system/operf.service
/usr/lib64/oprofile
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/oprofile
%doc /usr/share/man/man1/*
