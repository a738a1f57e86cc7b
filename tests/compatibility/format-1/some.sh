#!/bin/sh
echo some
