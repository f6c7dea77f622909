P = dict(cells=32, alpha=1/3, wrong=0.05, core=3., flank=6., mass=0.25, res=1.0, fa=0.5, fb=1.0,
  s=0.5, sw=0.5, ratio=1.06, reach=3., R=3, need=0.5, growth=0.3, add=2., c=1.0, W=1.5, p=2.5, lead=1.0, slack=1.3, gmax=1.0, meas=1., form=0, dg=0., cut=2., rnd=.5, es=.7, ea=.3)
