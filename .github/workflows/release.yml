name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      matrix:
        include:
          # The container has the glibc of the image, which is older than the runner's.
          - {os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, container: "rust:1.100-bookworm"}
          - {os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, container: "rust:1.100-bookworm"}
          - {os: macos-15, target: aarch64-apple-darwin}
          - {os: macos-15, target: x86_64-apple-darwin}
          - {os: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal --no-self-update --target "$TARGET"
      - run: cargo +1.100 build --release --locked --target "$TARGET"
      - run: release/pack "$GITHUB_REF_NAME" "$TARGET" "target/$TARGET/release"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"

  # Before the archives, whose files name the image.
  image:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: image
        name: Read the image's name
        run: |
          name=$(cat deploy/image)
          if [ "${name%%/*}" = registry.example.com ]; then
            echo "::warning::No image is published, because deploy/image names no registry."
          else
            echo "name=$name" >> "$GITHUB_OUTPUT"
            echo "registry=${name%%/*}" >> "$GITHUB_OUTPUT"
          fi
      - if: steps.image.outputs.name
        uses: actions/download-artifact@v4
        with:
          pattern: "*-linux-gnu"
          merge-multiple: true
      - if: steps.image.outputs.name
        uses: docker/setup-qemu-action@v3
      - if: steps.image.outputs.name
        uses: docker/setup-buildx-action@v3
      - if: steps.image.outputs.name
        uses: docker/login-action@v3
        with:
          registry: ${{ steps.image.outputs.registry }}
          username: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          # The workflow's own token goes to GitHub's registry alone.
          password: ${{ secrets.REGISTRY_PASSWORD || (steps.image.outputs.registry == 'ghcr.io' && github.token) || '' }}
      - if: steps.image.outputs.name
        name: Publish the archives' binaries as one image for amd64 and arm64
        env:
          NAME: ${{ steps.image.outputs.name }}
        run: |
          for pair in x86_64:amd64 aarch64:arm64; do
            archive="trueup-$GITHUB_REF_NAME-${pair%:*}-unknown-linux-gnu"
            mkdir -p "binaries/${pair#*:}"
            tar -xzf "$archive.tar.gz" -C "binaries/${pair#*:}" --strip-components 1 "$archive/trueup"
          done
          image="$NAME:${GITHUB_REF_NAME#v}"
          docker buildx build . --build-context binaries=binaries --platform linux/amd64,linux/arm64 --push \
            --tag "$image" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          for platform in linux/amd64 linux/arm64; do
            docker run --rm --pull always --platform "$platform" "$image" --version
          done

  publish:
    needs: [build, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: "*64-*"
          merge-multiple: true
      - run: sha256sum trueup-*.tar.gz > SHA256SUMS
      - run: release/source-hash > SOURCE_HASH
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes trueup-*.tar.gz SHA256SUMS SOURCE_HASH
        env:
          GH_TOKEN: ${{ github.token }}
