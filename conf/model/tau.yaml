# The baseline without learning: v = −c T / (T₀ τ(M, z)).
name: tau
