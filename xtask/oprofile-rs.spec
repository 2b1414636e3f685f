# Wraps files that `cargo xtask dist` has built. It defines package_version and built_files.

# RHEL 7 cannot read zstd.
%global _binary_payload w9.gzdio
%global _buildhost localhost
%global _build_id_links none
%global debug_package %{nil}
%global __os_install_post %{nil}

Name: oprofile-rs
Version: %{package_version}
Release: 1
Summary: OProfile's tools for today's Linux hosts
License: MIT
Provides: oprofile = 1.5.0
Provides: oprofile-jit = 1.5.0
Provides: oprofile-devel = 1.5.0
Prefix: /usr
Prefix: /etc
Prefix: /var

%description
A sampling profiler and event counter with OProfile's commands: operf, ocount,
opreport, opannotate and the rest, and the agents that name JIT code.

%install
mkdir -p %{buildroot}/usr %{buildroot}/etc/ld.so.conf.d %{buildroot}/var/lib/operf
cp -a %{built_files}/. %{buildroot}/usr
chmod -R u+rw,go=u-w %{buildroot}/usr
echo /usr/lib64/oprofile >%{buildroot}/etc/ld.so.conf.d/oprofile-rs.conf

%post -p /sbin/ldconfig

%postun -p /sbin/ldconfig

%files
%defattr(-,root,root)
%config %attr(644,root,root) /etc/ld.so.conf.d/oprofile-rs.conf
/usr/bin/*
/usr/include/opagent.h
/usr/lib/systemd/system/operf.service
/usr/lib64/oprofile
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%dir %attr(700,root,root) /var/lib/operf
%doc /usr/share/doc/oprofile
%doc /usr/share/man/man1/*
