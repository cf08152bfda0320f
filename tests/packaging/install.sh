#!/bin/sh
# Installs a build in a temporary folder, and uses it from there:  install.sh SOURCE BUILD
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$2" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/gk" # nothing may depend on where it was put
cp "$1/examples/embed.c" "$work"
cd "$work"
lib=$(dirname "$(find "$work/gk" -name libgk.a)")

diff "$1/LICENSE" gk/share/doc/gk/LICENSE
diff -r "$1/licenses" gk/share/doc/gk/licenses

# Each library exports the functions of gk.h, and no other name.
tr '\n' ' ' <gk/include/gk.h | grep -o 'GK_API [a-z][^(]*(' | grep -o 'gk_[a-z_]*($' | tr -d '(' | sort >declared
nm -D --defined-only -j "$lib/libgk.so" | sort | diff declared -
nm -g --defined-only -j "$lib/libgk.a" | grep -v '^$\|:$' | sort | diff declared -

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(host C)
find_package(gk 0.1 REQUIRED)
add_executable(shared embed.c)
target_link_libraries(shared gk::gk)
add_executable(static embed.c)
target_link_libraries(static gk::static)
END
cmake -S . -B built -DCMAKE_PREFIX_PATH="$work/gk" >/dev/null
cmake --build built >/dev/null
export PKG_CONFIG_PATH="$lib/pkgconfig"
# shellcheck disable=SC2046
cc embed.c -o built/pc_shared $(pkg-config --cflags --libs gk) -Wl,-rpath,"$lib"
built/shared >wanted
test "$(grep -c '^fast=[0-9]* slow=[0-9]* total_return=[0-9.]* trades=[0-9]*$' wanted)" = 3
built/pc_shared | diff wanted -
rm "$lib"/libgk.so*
# shellcheck disable=SC2046
cc embed.c -o built/pc_static $(pkg-config --static --cflags --libs gk)
built/static | diff wanted -
built/pc_static | diff wanted -

# The man page has the options of --help, with the same values and words.
gk/bin/gkrun --help | grep '^  -' | tr -d ' ' >options
test -s options
sed -n '/^\.BI /{s///;N;s/[\\" \n]//g;p}' gk/share/man/man1/gkrun.1 | diff options -
