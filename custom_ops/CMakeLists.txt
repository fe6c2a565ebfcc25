cmake_minimum_required(VERSION 3.24)
project(graphferry_ops LANGUAGES CXX)
