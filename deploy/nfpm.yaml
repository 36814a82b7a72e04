# package.sh runs nfpm in a folder that holds the tarball's tree.
name: bobbin
arch: ${GOARCH}
version: ${VERSION}
section: admin
maintainer: The bobbin project
description: |-
  Cluster manager for batch jobs, DataFrame jobs and Apache Spark
  One binary holds the resource manager, the node's daemons and the command line.
depends: [systemd]
# The unprivileged agent asks systemd over D-Bus whether the machine is shutting down.
recommends: [dbus]
contents:
  - {src: usr/bin/bobbin, dst: /usr/bin/bobbin}
  - {src: usr/lib/bobbin, dst: /usr/lib/bobbin, type: tree}
  - {src: usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: usr/lib/sysusers.d/*, dst: /usr/lib/sysusers.d/}
  - {src: usr/lib/tmpfiles.d/*, dst: /usr/lib/tmpfiles.d/}
  - {src: usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: usr/share/doc/bobbin, dst: /usr/share/doc/bobbin, type: tree}
  - {src: usr/share/bobbin, dst: /usr/share/bobbin, type: tree}
  - {src: etc/bobbin/*, dst: /etc/bobbin/, type: config|noreplace, packager: rpm}
  # dpkg would stop each upgrade to ask about an edited bobbin.yaml, so after-install.sh makes it instead.
  - {dst: /etc/bobbin, type: dir, packager: deb}
  - {src: etc/needrestart/conf.d/*, dst: /etc/needrestart/conf.d/, type: config|noreplace}
scripts:
  postinstall: after-install.sh
  preremove: ../before-remove.sh
  postremove: ../after-remove.sh
