P = dict(cells=32, alpha=1/3, wrong=0.05, core=3., flank=6., mass=0.25, res=1.0, fa=0.5, fb=1.0,
  s=0.5, sw=0.5, ratio=1.06, reach=3., R=3, need=0.5, growth=0.3, add=2., c=1.0, W=1.5, p=2.5, lead=1.0, slack=1.3, gmax=1.0, meas=1., form=0, dg=0., pp=1., cap=100., cut=2., rnd=.5, es=.7, ea=.3)
P.update(s=.35,sw=.5,meas=.7,cut=3,ratio=1.03,wrong=.02,growth=.2,W=1.2,c=1.5)
P.update(s=.3,sw=.7,meas=.5,cut=1.5,growth=.15,p=2.5,lead=1.1,slack=1.2,W=1.5,core=3,flank=6,res=1.2,alpha=1/3)
P.update(rc=1.5,r0=.7,pat=2,bh=.5,gmin=.3,held=8,core=4,alpha=.3,fa=.4,need=.4,c=1.5)
