apiVersion: v2
name: argo-cd
version: 0.0.0
description: >
  A stand-in for Argo CD's chart, with what a recipe can trip over: names that vary with the release,
  a namespace on each object, another name for the container, and a probe whose port has a name.
