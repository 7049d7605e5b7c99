#!/usr/bin/env bash
# Builds the emulated machine into the current folder, from Debian's packages: build.sh KUBELET
set -euo pipefail
mkdir -p debs root kernel initrd/bin image/bin

kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
(cd debs && apt-get download -qq "$kernel" busybox-static containerd runc containernetworking-plugins libseccomp2 libc6)
dpkg -x debs/linux-image*.deb kernel && rm debs/linux-image*.deb
for deb in debs/*.deb; do dpkg -x "$deb" root; done
cp "$1" root/usr/bin/
mkdir -p root/{dev,proc,sys,run,tmp,var/lib,var/log}
cp kernel/boot/vmlinuz-* vmlinuz

# The kernel needs these to reach its disk and network. A module loads after those that it needs.
modules=(virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk failover net_failover virtio_net overlay llc stp bridge veth)
for module in "${modules[@]}"; do find kernel -name "$module.ko" -exec cp {} initrd/ \;; done
cp root/bin/busybox initrd/bin/
cat >initrd/init <<INIT
#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /dev /disk && mount -t devtmpfs dev /dev
for module in ${modules[*]}; do [ ! -f /\$module.ko ] || insmod /\$module.ko; done
mount -t ext4 /dev/vda /disk && exec switch_root /disk /bin/busybox sh /boot.sh
INIT
chmod +x initrd/init
(cd initrd && find . | cpio -o -H newc --quiet) >initrd.img

# The one layer of every image.
cp root/bin/busybox image/bin/
for applet in sh sleep echo httpd cat touch test tail head mkdir date; do ln -s busybox "image/bin/$applet"; done
mkdir -m 1777 image/tmp && tar -C image -cf layer.tar .
rm -r debs kernel initrd image
