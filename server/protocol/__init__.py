"""The public path of `datatypes`, which the Helm chart uses."""
