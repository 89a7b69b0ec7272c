apiVersion: v2
name: kargo
version: 0.0.0
description: >
  A stand-in for Kargo's chart, with what a recipe can trip over: a name that varies with
  controller.id, a label that varies with nameOverride, a second controller, and no security context.
